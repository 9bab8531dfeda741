#include "background/preferences.hpp"

#include <algorithm>

#include <sluice/text/detail/from_chars.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "http/field_lists.hpp"

namespace sluice::detail::jobs {

preferences::preferences(const request& req) {
    constexpr double longest_wait_seconds = 3600;
    std::string all = combined_value(req.headers(), "Prefer");
    std::ranges::replace(all, ';', ',');  // Many clients separate them so.
    std::erase(all, '"');
    for (std::string_view rest = all; !rest.empty();) {
        std::string_view value = cut(rest, ',');
        const std::string_view name = trim(cut(value, '='));
        value = trim(value);
        respond_async = respond_async || equals_ignoring_case(name, "respond-async");
        double seconds = 0;
        number_from_chars(value.data(), value.data() + value.size(), seconds);
        if (equals_ignoring_case(name, "wait") && seconds > 0) {
            wait = std::chrono::duration_cast<async::duration>(
                std::chrono::duration<double>{std::min(seconds, longest_wait_seconds)});
        }
    }
}

}  // namespace sluice::detail::jobs
