#pragma once

#include <string>
#include <string_view>

#include <sluice/server/http/request.hpp>

namespace sluice::detail {

/// That many hexadecimal digits, not all zero. They are unlikely to repeat, but could be predicted.
[[nodiscard]] std::string random_id(std::size_t digits);

/// From 0 up to 1.
[[nodiscard]] double random_fraction();

/// Attached beside a `correlation_id` whose field does not have the usual name.
struct request_id_field {
    std::string name;

    [[nodiscard]] std::string to_bytes() const { return name; }
    [[nodiscard]] static request_id_field from_bytes(std::string_view bytes) { return {std::string{bytes}}; }
};

/// Appends `id` to the prefix of the request's log records.
void add_to_log_prefix(request& req, std::string_view id, std::string_view label = {});

}  // namespace sluice::detail
