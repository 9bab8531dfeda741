#pragma once

#include <sluice/sluice.hpp>

#include "server_support/test_server.hpp"

namespace sluice::testing {

/// A `test_server` on the manual clock, which is asked through a `test_client`. Add routes before asking.
class layered_app : public test_server {
public:
    template <class... Layers>
    explicit layered_app(Layers... layers) : test_server{{}, clock_kind::manual} {
        (use(std::move(layers)), ...);
    }

    response send(const test_request& asked) {
        if (!client_) {
            client_.emplace(*this);
        }
        return client_->send(asked);
    }
    response ask(std::string target, text_pairs headers = {}) {
        return send({.target = std::move(target), .headers = std::move(headers)});
    }

private:
    std::optional<test_client> client_;
};

inline std::string field_of(const response& answer, std::string_view name) {
    return std::string{answer.header(name).value_or("(none)")};
}

inline int status_of(const response& answer) {
    return static_cast<int>(answer.code());
}

/// Checks that `make` refuses the options, with a message that has `cure` in it.
template <class Options>
void expect_mistake(middleware (*make)(Options), const std::decay_t<Options>& options, const char* cure) {
    CHECK_THROWS_WITH_AS(static_cast<void>(make(options)), doctest::Contains{cure}, config_error);
}

}  // namespace sluice::testing
