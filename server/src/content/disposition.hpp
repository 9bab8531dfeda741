#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sluice::detail {

/// The names in a `Content-Disposition`, with whichever encoding the client gave them undone.
struct disposition {
    explicit disposition(std::string_view field_value);

    std::optional<std::string> name;
    std::optional<std::string> filename;
};

}  // namespace sluice::detail
