#include "http/chunk_pipe.hpp"

#include <sluice/async/timer.hpp>
#include <sluice/executor/detail/request_context.hpp>
#include <sluice/executor/detail/step_refused.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>

namespace sluice::detail {

namespace {

struct chunk_slice {
    std::chrono::steady_clock::time_point end;
    bool awaits_relayed = false;

    [[nodiscard]] bool is_over() const noexcept {
        return !awaits_relayed && std::chrono::steady_clock::now() >= end;
    }
};

thread_local chunk_slice* current_chunk_slice = nullptr;

}  // namespace

void chunk_pipe::on_relayed_chunk(bool is_last) noexcept {
    if (current_chunk_slice) {
        current_chunk_slice->awaits_relayed = !is_last;
        // A compressor may take further chunks before it gives one.
        current_chunk_slice = current_chunk_slice->is_over() ? nullptr : current_chunk_slice;
    }
}

task<body_source::piece> chunk_pipe::next() {
    const async::detail::inherited_state& inherited = co_await async::detail::own_inherited_state{};
    request_scope& scope = *request_scope::of(inherited.context);
    while (read_ == written_) {
        if (!has_job_ && failure_) {
            std::rethrow_exception(failure_);
        }
        if (!has_job_ && has_ended_) {
            co_return std::nullopt;
        }
        if (!std::exchange(has_job_, true)) {
            scope.request().owner->spawn(run_job(shared_from_this()), scope);
        }
        co_await wait_for_change();
    }
    std::string chunk = std::move(chunks_[read_ % chunks_.size()]);
    unread_bytes_ -= chunk.size();
    ++read_;
    co_return chunk;
}

task<> chunk_pipe::wait_for_change() {
    async::io_context& loop = async::io_context::current();
    const async::time_point began = loop.refresh_now();
    async::timer gathered{loop, [this] { changed_.notify(); }};
    const bool gathers = is_in_burst_;
    is_gathering_ = gathers;
    if (gathers) {
        gathered.expire_after(burst_time);
    } else if (read_ != written_) {  // It came while the last wait still counted as gathering.
        co_return;
    }
    co_await changed_.wait();
    // A manual clock may never end the gathering.
    is_in_burst_ =
        !loop.clock() && (gathers ? written_ - read_ > 1 : loop.refresh_now() - began < burst_time);
}

task<> chunk_pipe::run_job(std::shared_ptr<chunk_pipe> self) {
    // The response has begun, so a full queue can only delay the rest of it.
    constexpr std::chrono::milliseconds pause{20};
    for (bool is_refused = false;; is_refused = true) {
        try {
            if (is_refused) {
                co_await sleep_for(pause);
            }
            const auto fill = [pipe = self.get()](const std::stop_token& stop) { pipe->fill(stop); };
            task<> filling = await_own_step(*self->executor_, identity_of(fill), fill);
            co_await std::move(filling);
        } catch (const step_refused&) {
            continue;
        } catch (const std::logic_error&) {  // A reload has moved the executor to Redis.
            self->make_chunk();
        } catch (...) {
            self->failure_ = std::current_exception();
        }
        break;
    }
    self->has_job_ = false;
    self->changed_.notify();
}

void chunk_pipe::fill(const std::stop_token& stop) {
    chunk_slice slice{std::chrono::steady_clock::now() + time_slice};
    current_chunk_slice = &slice;
    while (make_chunk() && written_ - read_ < chunks_.size() && unread_bytes_ < max_unread_bytes &&
           !stop.stop_requested() && !slice.is_over()) {
        threadpool::detail::yield_if_slice_is_over();
    }
    current_chunk_slice = nullptr;
}

/// False once the producer has ended or failed.
bool chunk_pipe::make_chunk() noexcept {
    try {
        body_source::piece chunk = produce_();
        has_ended_ = !chunk;
        if (chunk) {
            unread_bytes_ += chunk->size();
            chunks_[written_ % chunks_.size()] = std::move(*chunk);
            ++written_;
            if (!is_gathering_) {
                changed_.notify();
            }
        }
    } catch (...) {
        failure_ = std::current_exception();
    }
    return !has_ended_ && !failure_;
}

}  // namespace sluice::detail
