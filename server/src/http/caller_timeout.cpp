#include "http/caller_timeout.hpp"

#include <algorithm>
#include <array>

#include <sluice/text/detail/from_chars.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

namespace {

struct timeout_unit {
    std::string_view suffix;
    double nanoseconds;
};

constexpr std::array<timeout_unit, 6> grpc_units{
    {{"H", 3.6e12}, {"M", 6e10}, {"S", 1e9}, {"m", 1e6}, {"u", 1e3}, {"n", 1}}};
constexpr std::array<timeout_unit, 3> plain_units{{{"", 1e6}, {"ms", 1e6}, {"s", 1e9}}};

std::optional<async::duration> read_time(std::string_view text, std::span<const timeout_unit> units) {
    double number = -1;
    const char* const end = text.data() + text.size();
    const auto [rest, error] = number_from_chars(text.data(), end, number, std::chars_format::fixed);
    const auto unit = std::ranges::find(units, trim({rest, end}), &timeout_unit::suffix);
    constexpr double year = 3.2e16;
    const bool is_valid =
        error == std::errc{} && unit != units.end() && number >= 0 && number * unit->nanoseconds < year;
    if (!is_valid) {
        return std::nullopt;
    }
    return async::duration{static_cast<async::duration::rep>(number * unit->nanoseconds)};
}

}  // namespace

std::optional<async::duration> caller_timeout(std::span<const field> headers,
                                              std::span<const std::string> further_names) {
    std::optional<async::duration> shortest;
    for (const field& header : headers) {
        const auto is_named = [&header](std::string_view name) {
            return equals_ignoring_case(header.name, name);
        };
        const bool is_grpc = is_named("grpc-timeout");
        if (!is_grpc && !is_named("x-envoy-expected-rq-timeout-ms") &&
            std::ranges::none_of(further_names, is_named)) {
            continue;
        }
        // A proxy may have joined repeated headers into a list.
        for (std::string_view rest = header.value; !rest.empty();) {
            const std::string_view value = trim(cut(rest, ','));
            const std::optional<async::duration> time =
                is_grpc ? read_time(value, grpc_units) : read_time(value, plain_units);
            // Zero means no timeout to Envoy, and a deadline that has passed to gRPC.
            if (time && (is_grpc || *time > async::duration{})) {
                shortest = std::clamp(*time, async::duration{1}, shortest.value_or(async::duration::max()));
            }
        }
    }
    return shortest;
}

}  // namespace sluice::detail
