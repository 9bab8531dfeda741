#pragma once

#include <string_view>

namespace sluice {

/// One header field. It views the request or response that it came from.
struct field {
    std::string_view name;
    std::string_view value;
};

}  // namespace sluice
