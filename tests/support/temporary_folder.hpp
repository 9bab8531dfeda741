#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

namespace sluice::testing {

/// A new folder, which goes when the test ends.
class temporary_folder {
public:
    temporary_folder() { REQUIRE(mkdtemp(path_.data())); }
    ~temporary_folder() { std::filesystem::remove_all(path_); }
    temporary_folder(const temporary_folder&) = delete;
    temporary_folder& operator=(const temporary_folder&) = delete;

    [[nodiscard]] const std::string& path() const { return path_; }
    std::string operator/(const std::string& name) const { return path_ + '/' + name; }
    void write(const std::string& name, std::string_view text) const { std::ofstream{*this / name} << text; }

private:
    std::string path_ = std::filesystem::temp_directory_path() / "sluice-XXXXXX";
};

}  // namespace sluice::testing
