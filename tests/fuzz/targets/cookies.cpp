#include <algorithm>

#include <sluice/server/http/cookie_signer.hpp>
#include <sluice/settings/options.hpp>

#include "targets/lone_request.hpp"

namespace sluice::fuzz {
namespace {

/// What a client sends back, or nothing if the cookie cannot be set.
std::optional<std::string> sent_back(const cookie& given) {
    try {
        const response answer = response{}.set_cookie(given);
        expect(answer.headers().size() == 1, "a cookie is one field");
        std::string_view line = *answer.header("Set-Cookie");
        return std::string{detail::cut(line, ';')};
    } catch (const std::invalid_argument&) {
        return std::nullopt;
    }
}

/// Null without OpenSSL.
const cookie_signer* signer_if_built() {
    try {
        static const cookie_signer signer{{std::string(32, 'k')}};
        return &signer;
    } catch (const config_error&) {
        return nullptr;
    }
}

void check_signed(std::string_view input) {
    static const cookie_signer* const signer = signer_if_built();
    if (!signer) {
        return;
    }
    const std::string value{input.substr(0, 1000)};
    std::string line = "id=" + signer->sign({.name = "id", .value = value}).value;
    expect(signer->find(lone_request{{{"Cookie", line}}}, "id") == value, "a signed cookie comes back whole");
    line.replace(3 + input.size() % (line.size() - 3), input.size() % 3, input.substr(0, 4));
    expect(signer->find(lone_request{{{"Cookie", line}}}, "id").value_or(value) == value,
           "a signed cookie cannot be changed");
    expect(!signer->find(lone_request{fields_from(input, {"Cookie"})}, "a"), "a signature cannot be guessed");
}

void check_cookies(std::string_view input) {
    check_signed(input);
    const lone_request req{fields_from(input, {"Cookie", "cookie", "Other"})};
    const text_pairs all = req.cookies();
    for (const auto& [name, value] : all) {
        const auto first = std::ranges::find(all, name, &text_pairs::value_type::first);
        expect(req.cookie(name) == first->second, "a name gives its first cookie");
    }

    const cookie given{.name = std::string{detail::cut(input, '=')},
                       .value = std::string{detail::cut(input, '\n')},
                       .path = std::string{input}};
    if (const std::optional<std::string> line = sent_back(given)) {
        const lone_request next{{{"Cookie", *line}}};
        expect(next.cookies() == text_pairs{{given.name, given.value}},
               "a cookie that was set comes back whole");
    }
}

}  // namespace

target cookies_target() {
    return {"cookies", check_cookies, {"a=1; t=YQ==;e=; nameless; q=\"x y\"\nb = 2\nc=3", "id= a,b \n/path"}};
}

}  // namespace sluice::fuzz
