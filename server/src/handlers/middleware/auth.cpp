#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <sluice/async/detail/thread_role.hpp>
#include <sluice/middleware/auth.hpp>
#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/middleware/keyring.hpp"
#include "plumbing/base64.hpp"

namespace sluice::detail {
namespace {

/// The parts that differ between authentication schemes.
struct auth_scheme {
    /// In lower case, as OpenAPI has it.
    std::string_view name;
    /// `WWW-Authenticate` for a request without credentials, and for one with wrong ones.
    std::string challenge;
    std::string rejection;
    // Each gives the name of the credentials' owner, or nothing. The second is asked after the first, and is
    // empty unless the application has a `verify`.
    async::unique_function<std::optional<std::string>(std::string_view)> look_up;
    async::unique_function<task<std::optional<std::string>>(const std::string&, request&)> verify{};
};

std::string_view credentials_for(std::string_view scheme, const request& req) {
    std::string_view value = req.header("Authorization").value_or("");
    return equals_ignoring_case(cut(value, ' '), scheme) ? trim(value) : "";
}

/// Attaches the principal, or gives the refusal.
std::optional<response> admit_owner(const auth_scheme& scheme, request& req,
                                    std::optional<std::string> owner) {
    if (owner) {
        req.attach(principal{std::move(*owner)});
        return std::nullopt;
    }
    const bool has_none = credentials_for(scheme.name, req).empty();
    return response{problem{status::unauthorized, has_none
                                                      ? "this needs credentials, in the field Authorization"
                                                      : "the credentials are not valid"}}
        .set_header("WWW-Authenticate", has_none ? scheme.challenge : scheme.rejection);
}

middleware authentication(auth_scheme scheme) {
    auto describe = [name = scheme.name](route_description& route) {
        route.security[std::string{name}] = fmt::format(R"({{"type":"http","scheme":"{}"}})", name);
        route.answers[status::unauthorized];
        route.answer_headers[status::unauthorized] = {"WWW-Authenticate"};
    };
    if (!scheme.verify) {
        auto guard = [scheme = std::move(scheme)](request& req) {
            return admit_owner(scheme, req, scheme.look_up(credentials_for(scheme.name, req)));
        };
        return {std::move(guard), describe};
    }
    auto guard = [scheme = std::move(scheme)](request& req, next rest) -> task<response> {
        const std::string credentials{credentials_for(scheme.name, req)};
        std::optional<std::string> owner = scheme.look_up(credentials);
        if (!owner && !credentials.empty()) {
            owner = co_await scheme.verify(credentials, req);
        }
        if (std::optional<response> refusal = admit_owner(scheme, req, std::move(owner))) {
            co_return std::move(*refusal);
        }
        co_return co_await rest();
    };
    return {std::move(guard), describe};
}

std::string realm_parameter(std::string_view realm, std::string_view function) {
    if (!is_field_value(realm) || realm.find_first_of("\"\\") != std::string_view::npos) {
        throw config_error{
            fmt::format("{}: .realm has a quote, a backslash or a control character; remove it", function)};
    }
    return fmt::format("realm=\"{}\"", realm);
}

keyring keyring_of_tokens(const text_pairs& tokens) {
    keyring known;
    for (const auto& [name, token] : tokens) {
        const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
        if (token.empty() || token.size() > keyring::max_secret_bytes ||
            !std::ranges::all_of(token, is_visible)) {
            throw config_error{
                fmt::format("bearer_auth: the token of '{}' must be 1 to {} ASCII characters, with no space "
                            "or line break",
                            name, keyring::max_secret_bytes)};
        }
        if (const std::optional<std::string> other = known.owner_of(token)) {
            throw config_error{fmt::format(
                "bearer_auth: '{}' and '{}' have the same token; give each its own", *other, name)};
        }
        known.add(name, token);
    }
    return known;
}

/// The keyring of tokens that a reload can replace. Safe from any thread.
class live_keyring {
public:
    explicit live_keyring(live<text_pairs> tokens)
        : tokens_{std::move(tokens)},
          source_{tokens_.get()},
          known_{std::make_shared<keyring>(keyring_of_tokens(*source_))} {}

    std::shared_ptr<const keyring> get() {
        const std::scoped_lock lock{mutex_};
        if (std::shared_ptr<const text_pairs> present = tokens_.get(); present != source_) {
            source_ = std::move(present);
            auto rebuilt = std::make_shared<keyring>();
            std::map<std::string_view, int> owners;
            for (const auto& [name, token] : *source_) {
                ++owners[token];
            }
            // It is too late to refuse the reload, so a token that could pass for another's lets nobody in.
            for (const auto& [name, token] : *source_) {
                if (!token.empty() && token.size() <= keyring::max_secret_bytes && owners[token] == 1) {
                    rebuilt->add(name, token);
                }
            }
            known_ = std::move(rebuilt);
        }
        return known_;
    }

private:
    live<text_pairs> tokens_;
    async::detail::checked_mutex mutex_;
    std::shared_ptr<const text_pairs> source_;
    std::shared_ptr<const keyring> known_;
};

/// A name and its password are one secret, so that the time taken does not tell which names exist.
keyring keyring_of_users(const text_pairs& users) {
    keyring known;
    for (const auto& [name, password] : users) {
        const std::string pair = fmt::format("{}:{}", name, password);
        if (name.find(':') != std::string::npos || password.empty() || !is_field_value(pair) ||
            pair.size() > keyring::max_secret_bytes) {
            throw config_error{
                fmt::format("basic_auth: the user '{}' needs a name without a colon and a password, with no "
                            "line break, and under {} bytes together",
                            name, keyring::max_secret_bytes)};
        }
        known.add(name, pair);
    }
    return known;
}

/// The "name:password" in Basic credentials, if they are well-formed.
std::optional<std::string> decode_user_and_password(std::string_view credentials) {
    const std::optional<std::string> pair = decode_base64(credentials);
    return pair && is_field_value(*pair) && pair->find(':') != std::string::npos ? pair : std::nullopt;
}

}  // namespace
}  // namespace sluice::detail

sluice::middleware sluice::bearer_auth(bearer_auth_options options) {
    if (options.tokens.empty() && !options.verify && !options.live_tokens) {
        throw config_error{"bearer_auth: nobody could get in; give .tokens, .live_tokens or .verify"};
    }
    const std::string challenge = "Bearer " + detail::realm_parameter(options.realm, "bearer_auth");
    detail::auth_scheme scheme{"bearer", challenge, challenge + R"(, error="invalid_token")",
                               [known = detail::keyring_of_tokens(options.tokens)](std::string_view token) {
                                   return known.owner_of(token);
                               }};
    if (options.live_tokens) {
        scheme.look_up = [fixed = std::move(scheme.look_up),
                          following = std::make_shared<detail::live_keyring>(*options.live_tokens)](
                             std::string_view token) {
            std::optional<std::string> owner = following->get()->owner_of(token);
            return owner ? owner : fixed(token);
        };
    }
    if (options.verify) {
        scheme.verify = std::move(options.verify);
    }
    return detail::authentication(std::move(scheme));
}

sluice::middleware sluice::basic_auth(basic_auth_options options) {
    if (options.users.empty() && !options.verify) {
        throw config_error{"basic_auth: nobody could get in; give .users or .verify"};
    }
    const std::string challenge =
        fmt::format(R"(Basic {}, charset="UTF-8")", detail::realm_parameter(options.realm, "basic_auth"));
    detail::auth_scheme scheme{
        "basic", challenge, challenge,
        [known = detail::keyring_of_users(options.users)](std::string_view credentials) {
            const std::optional<std::string> pair = detail::decode_user_and_password(credentials);
            return pair ? known.owner_of(*pair) : std::nullopt;
        }};
    if (options.verify) {
        scheme.verify = [verify = std::move(options.verify)](
                            const std::string& credentials,
                            request& req) -> task<std::optional<std::string>> {
            const std::optional<std::string> pair = detail::decode_user_and_password(credentials);
            if (!pair) {
                co_return std::nullopt;
            }
            const std::string name = pair->substr(0, pair->find(':'));
            const std::string password = pair->substr(name.size() + 1);
            const bool is_valid = co_await verify(name, password, req);
            co_return is_valid ? std::optional{name} : std::nullopt;
        };
    }
    return detail::authentication(std::move(scheme));
}
