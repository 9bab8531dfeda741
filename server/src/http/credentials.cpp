#include "http/credentials.hpp"

#include <array>
#include <stdexcept>
#include <vector>

#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>

#include "http/request_data.hpp"
#include "http/target.hpp"

namespace sluice::detail {

namespace {

/// In lower case. A word ends at anything but a letter, and before a capital that follows a small letter.
std::vector<std::string> words_of_name(std::string_view name) {
    std::vector<std::string> words;
    char previous = '-';
    const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
    for (const char letter : name) {
        if (is_small(to_lower(letter))) {
            if (!is_small(to_lower(previous)) || (is_small(previous) && !is_small(letter))) {
                words.emplace_back();
            }
            words.back() += to_lower(letter);
        }
        previous = letter;
    }
    return words;
}

bool names_secret(std::string_view word) {
    constexpr std::string_view endings = "token,secret,password,apikey,accesskey,signature,sessionid,cookie";
    for (std::string_view rest = endings; !rest.empty();) {
        if (word.ends_with(cut(rest, ','))) {
            return true;
        }
    }
    return word.starts_with("authori") || word.starts_with("authentica") || word.starts_with("credential") ||
           list_contains("auth,key,jwt,session,sig,hmac,passwd,pwd,passphrase,otp,bearer,assertion", word);
}

bool has_words_of_credential(std::string_view name) {
    // These say something about a secret, or say that a key or a token is of another kind.
    constexpr std::string_view harmless_endings =
        "name,count,limit,budget,type,version,length,usage,ttl,expiry,expires,timeout,algorithm";
    constexpr std::string_view harmless_kinds =
        "idempotency,websocket,cache,partition,routing,sort,shard,object,surrogate,page,continuation,max";
    const std::vector<std::string> words = words_of_name(name);
    if (words.empty() || list_contains(harmless_endings, words.back())) {
        return false;
    }
    for (std::size_t index = 0; index < words.size(); ++index) {
        if (names_secret(words[index]) && (index == 0 || !list_contains(harmless_kinds, words[index - 1]))) {
            return true;
        }
    }
    return false;
}

}  // namespace

bool is_credential(std::string_view name) {
    // A cached route asks this of every field of every request, and sees the same few names.
    struct verdict {
        std::array<char, 30> name;
        std::uint8_t size;
        bool is_credential;
    };
    static thread_local constinit std::array<verdict, 256> recent{};
    verdict& known = recent[std::hash<std::string_view>{}(name) % recent.size()];
    if (name.size() > known.name.size()) {
        return has_words_of_credential(name);
    }
    if (name != std::string_view{known.name.data(), known.size}) {
        known.is_credential = has_words_of_credential(name);
        known.size = static_cast<std::uint8_t>(name.copy(known.name.data(), name.size()));
    }
    return known.is_credential;
}

void expect_not_withheld(const request& req, std::string_view name) {
    for (const auto& each : request_data::of(req).serialized_attachments) {
        if (each.type_name == withheld_fields && list_contains(each.bytes.value_or(""), name)) {
            throw std::logic_error{fmt::format(
                "the header '{}' is a credential, and so was not stored with the job. Check it in "
                "middleware, and attach what the handler needs",
                name)};
        }
    }
}

std::string without_credentials(std::string_view url) {
    const std::size_t mark = url.find('?');
    std::string shown{url.substr(0, mark)};
    char before = '?';
    for (std::string_view rest = mark == std::string_view::npos ? "" : url.substr(mark + 1); !rest.empty();) {
        const std::string_view pair = cut(rest, '&');
        const std::string_view name = pair.substr(0, pair.find('='));
        shown += std::exchange(before, '&');
        const bool is_hidden = name.size() + 1 < pair.size() && is_credential(decode_form_text(name));
        shown += is_hidden ? std::string{name} + "=***" : std::string{pair};
    }
    return shown;
}

}  // namespace sluice::detail
