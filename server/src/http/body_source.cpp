#include <sluice/server/detail/body_source.hpp>

#include "http/chunk_pipe.hpp"
#include "http/file_reader.hpp"

namespace sluice::detail {

task<body_source::piece> body_source::next() {
    if (plain() && runs_on) {
        auto pipe = std::make_shared<chunk_pipe>(std::move(plain()->produce), *runs_on);
        content = async_producer{[pipe = std::move(pipe)] { return pipe->next(); }};
    }
    if (plain()) {
        co_return plain()->produce();
    }
    if (auto* const coroutine = std::get_if<async_producer>(&content)) {
        co_return co_await coroutine->produce();
    }
    if (file()) {
        co_return co_await file()->read();
    }
    co_return std::nullopt;  // An upgrade gets here only if middleware has changed the status of the 101.
}

}  // namespace sluice::detail
