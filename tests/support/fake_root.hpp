#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include <unistd.h>

namespace sluice::testing {

/// A temporary folder that stands in for `/`. One at a time.
class fake_root {
public:
    ~fake_root() {
        std::error_code ignored;
        std::filesystem::remove_all(folder_, ignored);
    }

    void write(const std::string& file, const std::string& text) const {
        std::filesystem::create_directories((folder_ / file).parent_path());
        std::ofstream{folder_ / file} << text << '\n';
    }

    [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

private:
    std::filesystem::path folder_ = std::filesystem::temp_directory_path() /
                                    std::string{"sluice-root-"}.append(std::to_string(::getpid()));
};

}  // namespace sluice::testing
