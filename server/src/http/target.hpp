#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sluice::detail {

/// Undoes percent-encoding, once. A `%` that two hex digits do not follow stands for itself.
std::string decode_path(std::string_view text);
/// The same for a name or value of a query or form, where `+` is a space.
std::string decode_form_text(std::string_view text);

struct encoded_pair {
    std::string_view name;
    std::string_view value;
};

/// Removes the first `name=value` from a query or urlencoded form, skipping empty ones.
std::optional<encoded_pair> next_pair(std::string_view& text) noexcept;

struct target_parts {
    std::string_view path;
    std::string_view query;
};

/// Splits a request target in origin form, absolute form or `*`. Any other gives nothing.
std::optional<target_parts> split_target(std::string_view target) noexcept;

/// Whether it can be the value of `Host`: a name or address, and perhaps a port.
bool is_host(std::string_view text) noexcept;

}  // namespace sluice::detail
