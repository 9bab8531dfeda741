#include "background/held_job.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "dispatch/job_format.hpp"

namespace sluice::detail::jobs {

held_job::held_job(const route_context& context, taken_job job,
                   async::unique_function<void(attempt_end)> on_end, async::unique_function<void()> on_gone)
    : context_{context}, on_end_{std::move(on_end)}, on_gone_{std::move(on_gone)} {
    job_work& work = job.work;
    if (const std::string name = take_file_name(work.request); !name.empty()) {
        body_file = context.files ? context.files->path_of(name) : name;
    }
    identity = {std::move(job.which.id), job.which.number};
    contents = {std::move(work.route), std::move(work.request), work.repeatable};
    level = work.level;
    time_left = work.timeout;
    client = work.client;
    weight = work.weight;
    // The request, and a response like it on its way to the store.
    memory_budget& budget = context.served->memory;
    memory_.resize(std::min<std::uint64_t>(2 * contents.bytes.size(), budget.size() / 2), memory_use::jobs,
                   budget);
}

held_job::~held_job() {
    if (contents.repeatable || !signals->has_begun) {
        end({});
    } else {
        end({.next = state::failed,
             .error = "the server stopped while it was running, and its route is not idempotent"});
    }
    on_gone_();
}

bool held_job::add_piece(std::string_view piece) {
    const job_settings& settings = *context_.settings;
    try {
        if (!file_ && pieces_.size() + piece.size() <= settings.max_bytes_in_store()) {
            pieces_ += piece;
            return true;
        }
        if (!context_.files) {
            throw job_files::no_room{fmt::format(
                "its response is longer than {} bytes (jobs.max_job_bytes). A longer one needs jobs.folder",
                settings.max_job_bytes)};
        }
        if (!file_) {
            file_.emplace(*context_.files, which(), client, pieces_.size() + piece.size())
                .append(std::exchange(pieces_, {}));
        }
        file_->append(piece);
        return true;
    } catch (const job_files::no_room& lack) {
        reject(lack.what());
    } catch (const store_error&) {
        reject("its result could not be written");
    }
    return false;
}

void held_job::start_over() noexcept {
    pieces_.clear();
    file_.reset();
}

void held_job::finish(response made) {
    if (!file_ && pieces_.empty() && made.body().size() <= context_.settings->max_bytes_in_store()) {
        answer(pack_response(made));
    } else if (!add_piece(made.body())) {
        return;
    } else if (!file_) {
        answer(pack_response(made.set_body(std::move(pieces_))));
    } else {
        made.set_body({});
        context_.served->disk.post(
            [self = shared_from_this(), code = made.code(), head = pack_response(made)] {
                try {
                    self->end_with(code, with_file(self->file_->keep(), head));
                } catch (const store_error&) {
                    self->reject("its result could not be written");
                }
            });
    }
}

void held_job::answer(std::string bytes) {
    const status code = status_of_packed_response(bytes);
    end_with(code, std::move(bytes));
}

void held_job::reject(const std::string& why) {
    attempt_end failure;
    failure.next = state::failed;
    failure.error = why;
    end(std::move(failure));
}

void held_job::end_with(status code, std::string stored) {
    if (code < status::bad_request) {
        end({.next = state::succeeded, .response = std::move(stored)});
        return;
    }
    std::string error = fmt::format("its result has the status {}", static_cast<int>(code));
    if (const auto pause = code >= status::internal_server_error ? pause_before_retry() : std::nullopt) {
        end({.error = std::move(error), .retry_after = pause});
    } else {
        end({.next = state::failed, .error = std::move(error), .response = std::move(stored)});
    }
}

/// A retry on request begins another round of attempts.
std::optional<std::chrono::milliseconds> held_job::pause_before_retry() const noexcept {
    constexpr std::chrono::milliseconds longest = std::chrono::hours{1};
    const int in_round =
        identity.attempt % context_.options->max_attempts.value_or(context_.settings->max_attempts);
    if (!contents.repeatable || in_round == 0) {
        return std::nullopt;
    }
    const std::chrono::milliseconds first =
        context_.options->retry_pause.value_or(context_.settings->retry_pause);
    return std::max(
        first, std::min(longest, std::min(first, longest) * (std::int64_t{1} << std::min(in_round - 1, 30))));
}

void held_job::end(attempt_end outcome) {
    if (const auto tell = std::exchange(on_end_, {})) {
        outcome.which = which();
        tell(std::move(outcome));
    }
}

}  // namespace sluice::detail::jobs
