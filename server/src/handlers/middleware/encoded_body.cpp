#include "handlers/middleware/encoded_body.hpp"

#include "http/file_reader.hpp"
#include "http/response_access.hpp"

namespace sluice::detail {
namespace {

/// Takes over a response's body, whether that is text or a stream, and compresses it a slice at a time.
class body_encoder {
public:
    body_encoder(response& answer, const content_coding& coding, int level)
        : coding_{&coding},
          level_{level},
          source_{std::move(response_access::source(answer))},
          input_{std::exchange(response_access::body(answer), {})} {}

    /// Not for a source whose producer is a coroutine. It may wait for the disk.
    body_source::piece next_blocking() {
        constexpr std::size_t max_bytes_in_one_job = std::size_t{4} << 20U;
        if (!source_ && !finished_ && !encoder_ && taken_ == 0 && coding_->encode_whole &&
            input_.size() <= max_bytes_in_one_job) {
            finished_ = true;
            return coding_->encode_whole(std::exchange(input_, {}), level_);
        }
        if (wants_input()) {
            accept(source_->file() ? source_->file()->read_blocking() : source_->plain()->produce());
        }
        return encode_slice();
    }

    task<body_source::piece> next() {
        if (wants_input()) {
            body_source::piece more = co_await source_->next();
            accept(std::move(more));
        }
        co_return encode_slice();
    }

private:
    [[nodiscard]] bool wants_input() const noexcept { return source_ && used_ == input_.size(); }

    void accept(body_source::piece more) {
        taken_ += more ? more->size() : 0;
        // The compressed response has no Content-Length, so only this check can detect a truncated file.
        if (!more && source_->length.value_or(taken_) != taken_) {
            throw std::runtime_error{"the body is not as long as it was said to be"};
        }
        if (!more) {
            source_.reset();
        }
        input_ = std::move(more).value_or("");
        used_ = 0;
    }

    body_source::piece encode_slice() {
        if (finished_) {
            return std::nullopt;
        }
        const std::string_view slice = std::string_view{input_}.substr(used_, encoder::slice_bytes);
        used_ += slice.size();
        finished_ = !source_ && used_ == input_.size();
        if (slice.empty() && !finished_) {
            return "";
        }
        if (!encoder_) {  // Created lazily, as HEAD never needs one.
            encoder_ = coding_->make_encoder(level_);
        }
        return encoder_->encode(slice, finished_);
    }

    const content_coding* coding_;
    int level_;
    std::shared_ptr<body_source> source_;  // Null once `input_` is all that is left.
    std::string input_;
    std::size_t used_ = 0;
    std::uint64_t taken_ = 0;
    std::unique_ptr<encoder> encoder_;
    bool finished_ = false;
};

}  // namespace

bool is_encoded_at_once(const response& answer, const request_data& req, const content_coding& coding,
                        int level) noexcept {
    // That takes a millisecond at worst.
    const std::size_t slices = coding.encode_whole && !req.worker_pool && level <= 4 ? 8 : 1;
    return !answer.is_streamed() && answer.body().size() <= slices * encoder::slice_bytes;
}

bool encode_body(response& answer, const request_data& req, const content_coding& coding, int level) {
    if (is_encoded_at_once(answer, req, coding, level)) {
        std::string encoded = coding.encode_at_once(answer.body(), level);
        const bool shrank = encoded.size() < answer.body().size();
        if (shrank) {
            answer.set_body(std::move(encoded));
        }
        return shrank;
    }

    body_source* const original = response_access::source(answer).get();
    body_source encoded;
    encoded.runs_on = !original || original->file() ? req.worker_pool : original->runs_on;
    auto state = std::make_unique<body_encoder>(answer, coding, level);
    if (encoded.runs_on) {
        encoded.content =
            body_source::plain_producer{[state = std::move(state)] { return state->next_blocking(); }};
    } else {
        encoded.content = body_source::async_producer{[state = std::move(state)] { return state->next(); }};
    }
    response_access::source(answer) = std::make_shared<body_source>(std::move(encoded));
    return true;
}

}  // namespace sluice::detail
