#pragma once

#include <algorithm>
#include <forward_list>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/server/http/response.hpp>
#include <sluice/text/detail/url.hpp>

namespace sluice::detail {

/// Decodes a name or value of a query or form, where `+` is a space.
std::string decode_form_text(std::string_view text);

/// The same without a copy of what needs no decoding.
class decoded_texts {
public:
    /// Valid for as long as both `text` and this are.
    [[nodiscard]] std::string_view of(std::string_view text) {
        const bool is_encoded =
            std::ranges::any_of(text, [](char letter) { return letter == '%' || letter == '+'; });
        return is_encoded ? copies_.emplace_front(decode_form_text(text)) : text;
    }

private:
    std::forward_list<std::string> copies_;
};

struct encoded_pair {
    std::string_view name;
    std::string_view value;
    bool is_bare;  // It has no equals sign.
};

/// Removes the first `name=value` from a query or urlencoded form, skipping empty ones.
std::optional<encoded_pair> next_pair(std::string_view& text) noexcept;

struct request_data;

/// Sets a fresh request's path and query from its target. False unless the target is in origin form, in
/// absolute form, or `*`.
[[nodiscard]] bool split_target(request_data& req) noexcept;

/// To the same URL with a slash after its path.
[[nodiscard]] response redirect_to_folder(const request_data& req);

}  // namespace sluice::detail
