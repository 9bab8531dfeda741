#pragma once

#include <sstream>

#include "support/temporary_folder.hpp"

namespace sluice::testing {

/// A file in a folder of its own, which goes when the test ends.
class settings_file {
public:
    explicit settings_file(std::string_view text) { write(text); }

    void write(std::string_view text) const { folder_.write("sluice.toml", text); }
    std::string text() const { return (std::ostringstream{} << std::ifstream{path()}.rdbuf()).str(); }
    const std::string& folder() const { return folder_.path(); }
    std::string path() const { return folder_ / "sluice.toml"; }

private:
    temporary_folder folder_;
};

}  // namespace sluice::testing
