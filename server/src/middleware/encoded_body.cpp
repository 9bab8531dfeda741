#include "middleware/encoded_body.hpp"

#include "http/response_access.hpp"

namespace sluice::detail {
namespace {

/// Takes over a response's body, whether that is text or a stream.
class encoding_producer {
public:
    encoding_producer(response& answer, const content_coding& coding, int level)
        : coding_{&coding},
          level_{level},
          source_{std::move(response_access::source(answer))},
          input_{std::exchange(response_access::body(answer), {})} {}

    task<body_source::piece> operator()() {
        if (finished_) {
            co_return std::nullopt;
        }
        if (source_ && used_ == input_.size()) {
            body_source::piece more = co_await source_->next();
            accept(std::move(more));
        }
        co_return encode_slice();
    }

private:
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

    std::string encode_slice() {
        const std::string_view slice = std::string_view{input_}.substr(used_, encoder::slice_bytes);
        used_ += slice.size();
        finished_ = !source_ && used_ == input_.size();
        if (slice.empty() && !finished_) {
            return {};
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

bool encode_body(response& answer, const content_coding& coding, int level) {
    if (answer.is_streamed() || answer.body().size() > encoder::slice_bytes) {
        body_source::async_producer encoded{encoding_producer{answer, coding, level}};
        response_access::source(answer) = std::make_shared<body_source>(body_source{std::move(encoded)});
        return true;
    }
    std::string encoded = coding.make_encoder(level)->encode(answer.body(), true);
    const bool shrank = encoded.size() < answer.body().size();
    if (shrank) {
        answer.set_body(std::move(encoded));
    }
    return shrank;
}

}  // namespace sluice::detail
