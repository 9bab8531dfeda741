#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include <doctest/doctest.h>

namespace sluice::testing {

/// A file in a folder of its own, which goes when the test ends.
class settings_file {
public:
    explicit settings_file(std::string_view text) {
        REQUIRE(mkdtemp(folder_.data()));
        write(text);
    }
    ~settings_file() { std::filesystem::remove_all(folder_); }

    void write(std::string_view text) const { std::ofstream{path()} << text; }
    std::string text() const { return (std::ostringstream{} << std::ifstream{path()}.rdbuf()).str(); }
    const std::string& folder() const { return folder_; }
    std::string path() const { return folder_ + "/sluice.toml"; }

private:
    std::string folder_ = std::filesystem::temp_directory_path() / "sluice-XXXXXX";
};

}  // namespace sluice::testing
