#include <sluice/server/test_client.hpp>

#include "dispatch/direct_call.hpp"
#include "runtime/lifecycle.hpp"

namespace sluice {

namespace {

using namespace detail;

/// A protocol that carries one request, and keeps its answer.
class test_call final : private direct_call {
public:
    test_call(dispatcher& target, const test_request& asked) : target_{&target}, asked_{&asked} {}

    response run() {
        async::io_context& context = target_->context();
        context.post([this] { start(); });
        while (!ended_) {
            context.run();
            context.restart();
        }
        if (failure_) {
            std::rethrow_exception(failure_);
        }
        return std::move(answer_);
    }

private:
    void start() {
        try {
            begin(*target_,
                  {asked_->method, asked_->target, asked_->headers, asked_->body, asked_->client_address});
        } catch (const std::invalid_argument&) {
            end(std::current_exception());
        }
    }

    void send(response&& answer) override {
        answer_ = std::move(answer);
        const bool streamed = answer_.is_streamed();
        if (streamed || asked_->method == "HEAD") {
            answer_.set_body({});
        }
        if (!streamed) {
            end();
        }
    }

    void send_piece(std::string&& piece) override {
        response_access::body(answer_) += piece;
        if (++pieces_ == asked_->most_pieces) {
            end();
        }
    }

    [[nodiscard]] bool has_room() const noexcept override { return pieces_ < asked_->most_pieces; }

    void end_stream(bool complete) override {
        end(complete ? nullptr
                     : std::make_exception_ptr(std::runtime_error{"the streamed answer was cut off"}));
    }

    void end(std::exception_ptr failure = {}) {
        target_->context().post([this, failure = std::move(failure)] {
            if (!std::exchange(ended_, true)) {
                failure_ = failure;
                hang_up();
                target_->context().stop();
            }
        });
    }

    dispatcher* target_;
    const test_request* asked_;
    response answer_;
    std::exception_ptr failure_;
    std::size_t pieces_ = 0;
    bool ended_ = false;
};

}  // namespace

struct test_client::impl {
    /// An app that has not started has no I/O threads, so this starts its executors and runs its main loop.
    impl(app_services& app, bool has_started)
        : own_context{has_started ? std::make_unique<async::io_context>(
                                        async::io_context_options{app.served.log, app.options.clock})
                                  : nullptr},
          context{own_context ? *own_context : app.main_loop},
          target{context, has_started ? app.served : app.serve_without_threads(),
                 [this] { context.stop(); }} {
        target.pacer() = refusal_pacer{0};  // With a manual clock, a delayed response would never come.
    }

    std::unique_ptr<async::io_context> own_context;
    async::io_context& context;
    dispatcher target;
};

test_client::test_client(app& tested)
    : impl_{std::make_unique<impl>(*tested.services_, tested.life_->has_started())} {}

test_client::~test_client() {
    impl_->target.begin_drain();
    while (!impl_->target.idle()) {
        impl_->context.run();
        impl_->context.restart();
    }
}

response test_client::send(const test_request& asked) {
    const auto role = async::detail::role_scope::blocking();
    return test_call{impl_->target, asked}.run();
}

}  // namespace sluice
