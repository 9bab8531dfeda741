#include <sluice/server/detail/body_source.hpp>

#include "http/chunk_pipe.hpp"

namespace sluice::detail {

task<body_source::piece> body_source::next() {
    if (auto* const plain = std::get_if<plain_producer>(&content)) {
        co_return plain->produce();
    }
    if (auto* const coroutine = std::get_if<async_producer>(&content)) {
        co_return co_await coroutine->produce();
    }
    // An upgrade gets here only if middleware has changed the status of the 101.
    co_return file() ? file()->read() : std::nullopt;
}

void body_source::produce_on(executor& target) {
    if (auto* const plain = std::get_if<plain_producer>(&content)) {
        auto pipe = std::make_shared<chunk_pipe>(std::move(plain->produce), target);
        content = async_producer{[pipe = std::move(pipe)] { return pipe->next(); }};
    }
}

}  // namespace sluice::detail
