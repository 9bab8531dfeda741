#include "http/client_text.hpp"

#include <algorithm>
#include <cstring>

#include <sluice/server/detail/json_writer.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "http/request_data.hpp"
#include "http/target.hpp"

namespace sluice::detail {

namespace {

/// Unlike `find`, it takes linear time.
bool has_part(std::string_view whole, std::string_view part) noexcept {
    return !whole.empty() && ::memmem(whole.data(), whole.size(), part.data(), part.size()) != nullptr;
}

/// It goes by windows, so that a large body is never in memory as a whole.
bool is_in_body(const request_data& req, std::string_view part) noexcept {
    const std::size_t step = std::max(part.size(), std::size_t{1} << 20U);
    for (std::size_t at = 0; at < req.body().size(); at += step) {
        const std::string_view window = req.body().substr(at, step + part.size());
        if (has_part(window, part)) {
            return true;
        }
        req.content.evict(window);
    }
    return false;
}

void add_values_of_pairs(std::vector<std::string>& values, std::string_view pairs, const request_data& req) {
    for (std::size_t left = req.bounds->form_parts; left > 0 && !pairs.empty(); --left) {
        values.push_back(decode_form_text(next_pair(pairs).value_or(encoded_pair{}).value));
    }
}

}  // namespace

std::vector<std::string> values_in_target(const request& req) {
    const request_data& data = request_data::of(req);
    std::vector<std::string> values(data.encoded_params.size());
    std::ranges::transform(data.encoded_params, values.begin(),
                           [](std::string_view each) { return percent_decode(each); });
    add_values_of_pairs(values, data.encoded_query, data);
    return values;
}

std::vector<std::string> arguments_sent_in(const request& req) {
    std::vector<std::string> values = values_in_target(req);
    if (has_part(req.header("Content-Type").value_or(""), "x-www-form-urlencoded")) {
        add_values_of_pairs(values, req.body(), request_data::of(req));
    }
    return values;
}

std::vector<std::string> values_sent_in(const request& req) {
    std::vector<std::string> values = arguments_sent_in(req);
    for (const field& each : req.headers()) {
        values.emplace_back(each.value);
    }
    // A background job is not given its cookies, and may not ask for them.
    const auto is_cookie = [](const field& each) { return equals_ignoring_case(each.name, "Cookie"); };
    for (auto& [name, value] : std::ranges::any_of(req.headers(), is_cookie) ? req.cookies() : text_pairs{}) {
        values.push_back(std::move(value));
    }
    return values;
}

bool was_sent_in(const request& req, std::string_view text) {
    if (std::ranges::count(values_sent_in(req), text) > 0) {
        return true;
    }
    if (text.empty()) {
        return req.body().empty() && req.method() != "GET" && req.method() != "HEAD";
    }
    return is_in_body(request_data::of(req), text) || is_in_body(request_data::of(req), json_string(text));
}

}  // namespace sluice::detail
