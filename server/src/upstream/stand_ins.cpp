#include "upstream/stand_ins.hpp"

#include "dispatch/direct_call.hpp"
#include "dispatch/exchange.hpp"
#include "http/response_access.hpp"
#include "upstream/outgoing_access.hpp"

namespace sluice::detail {

namespace {

/// A transfer that collects a streamed request body, and then delivers the whole request.
class local_transfer : public transfer {
public:
    void start() { outgoing_access::source(*setup().asked) ? ask_for_upload() : deliver(); }

protected:
    explicit local_transfer(const transfer_setup& setup) : transfer{setup}, body_{setup.asked->body()} {
        for (const auto& [name, value] : setup.fields) {
            fields_.emplace_back(name, value);
        }
    }

    [[nodiscard]] const std::string& body() const noexcept { return body_; }
    [[nodiscard]] const text_pairs& fields() const noexcept { return fields_; }

    /// Passes on only what would cross a network.
    void receive(const response& answer) {
        answer_head head{static_cast<int>(answer.code()), answer.headers()};
        const body_source* const source = response_access::source(answer).get();
        head.length = source ? source->length : answer.body().size();
        if (take_head(head) && !source && take_data(setup().asked->method() == "HEAD" ? "" : answer.body())) {
            take_end();
        }
    }

private:
    virtual void deliver() = 0;

    void upload(std::optional<std::string>&& piece) override {
        body_ += piece.value_or("");
        piece ? ask_for_upload() : deliver();
    }

    std::string body_;
    text_pairs fields_;
};

class function_transfer final : public local_transfer {
public:
    using function = async::unique_function<response(const outgoing_request&)>;

    function_transfer(const transfer_setup& setup, const function& fake)
        : local_transfer{setup}, fake_{&fake} {}

private:
    void deliver() override {
        outgoing_request sent = *setup().asked;
        sent.set_body(body());
        outgoing_access::type(sent) = {};
        outgoing_access::fields(sent) = fields();
        const response answer = (*fake_)(sent);
        if (answer.is_streamed()) {
            throw std::logic_error{"a function cannot stream an upstream's answer. Put an app in its place"};
        }
        receive(answer);
    }

    const function* fake_;
};

/// The other app's dispatcher on one of the caller's threads. While it has work, the caller's is not idle
/// either.
class guest_dispatcher {
public:
    guest_dispatcher(dispatcher& host, std::shared_ptr<const service> served)
        : host_{&host},
          served_{std::move(served)},
          own_{host.context(), *served_, [this] { release_host(); }} {
        own_.pacer() = refusal_pacer{0};
    }

    [[nodiscard]] dispatcher& enter() {
        if (!lease_) {
            lease_ = host_->open();
        }
        return own_;
    }

private:
    /// Later, as the host may then destroy this.
    void release_host() {
        host_->context().post([lease = std::move(lease_)]() mutable { lease.reset(); });
    }

    dispatcher* host_;
    std::shared_ptr<const service> served_;
    dispatcher own_;
    exchange_handle lease_;
};

class app_transfer final : public local_transfer, private direct_call {
public:
    app_transfer(const transfer_setup& setup, guest_dispatcher& other)
        : local_transfer{setup}, other_{&other} {}
    ~app_transfer() override { hang_up(); }

private:
    void deliver() override {
        const outgoing_request& asked = *setup().asked;
        begin(other_->enter(), {asked.method(), asked.target(), fields(), body(), "127.0.0.1"});
    }

    void on_room() override { tell_of_room(); }

    void send(response&& answer) override { receive(answer); }
    void send_piece(std::string&& piece) override { take_data(piece); }
    [[nodiscard]] bool has_room() const noexcept override { return !is_buffer_full() && !has_input_ended(); }
    void end_stream(bool complete) override {
        complete ? take_end() : fail({upstream_failure::broken, "the answer was cut off"});
    }

    guest_dispatcher* other_;
};

template <class Transfer, class Target>
std::unique_ptr<transfer> start_local(const transfer_setup& setup, Target& target) {
    auto made = std::make_unique<Transfer>(setup, target);
    made->start();
    return made;
}

}  // namespace

stand_in function_stand_in(async::unique_function<response(const outgoing_request&)> fake) {
    return [fake = std::move(fake)](const transfer_setup& setup) {
        return start_local<function_transfer>(setup, fake);
    };
}

stand_in app_stand_in(std::shared_ptr<const service> other) {
    return [other = std::move(other)](const transfer_setup& setup) {
        auto& guest = setup.thread->kept_for<guest_dispatcher>(other.get(), *setup.thread, other);
        return start_local<app_transfer>(setup, guest);
    };
}

}  // namespace sluice::detail
