#include "dispatch/answer_memory.hpp"

#include "dispatch/exchange.hpp"

namespace sluice::detail {

namespace {

/// What a new stream must find room for. It may never hold that much, or come to hold more.
constexpr std::size_t usual_stream_bytes = 32'768;

response refusal_for_answer(memory_shortage lack) {
    if (lack == memory_shortage::budget) {
        return memory_refusal();
    }
    return refusal_answer(refusal_reason::unsent_bytes,
                          "there is no memory for a large response: earlier ones have not been read "
                          "(limits.total_unsent_bytes)");
}

/// Whether the threads that run the route could, between them, make too many such answers at once. If not, a
/// request that only waits is not charged for its answer.
bool may_be_made_by_many(const route& matched, std::uint64_t size, const memory_budget& budget) {
    if (matched.executor) {
        return size * worker_count(*matched.executor) > budget.size() / 2;
    }
    return matched.handler.plain && size > budget.size() / 64;
}

/// What sluice's own parts of a stream's source hold: a compressor, and the chunks that a worker makes ahead.
std::size_t bytes_behind_stream(response& answer) {
    constexpr std::size_t compressor_bytes = 327'680;
    constexpr std::size_t bytes_made_ahead = 73'728;
    const body_source& source = *response_access::source(answer);
    return (answer.header("Content-Encoding") && !source.file() ? compressor_bytes : 0) +
           (source.runs_on ? bytes_made_ahead : 0);
}

}  // namespace

/// The route's `client` is not called just for this.
void answer_memory::charge_caller() const noexcept {
    const request_data& request = exchange_->request;
    exchange_->charge_to(request.from ? request.from->id : caller{request}.id);
}

bool answer_memory::refuse_if_lacking() {
    const request_data& request = exchange_->request;
    const memory_budget& budget = exchange_->budget();
    memory_shortage lack = memory_shortage::none;
    charge_caller();
    if (exchange_->endpoint.makes_job()) {
        // The job holds a copy of the request, and the store makes another while it writes.
        const std::size_t size =
            request.head.size() + exchange_->matched()->bytes_to_store(request.body().size());
        lack = exchange_->shortage_for(memory_use::jobs,
                                       std::min<std::uint64_t>(2 * size, budget.size() / 4 * 3));
        submission_share_.resize(
            lack == memory_shortage::none ? std::min<std::uint64_t>(size, budget.size() / 4) : 0,
            memory_use::jobs, *exchange_);
    } else if (request.method_name != "HEAD") {
        using basis = answer_sizes::forecast::basis;
        const auto [size, from] = exchange_->owner().served().answers.expected_for(request);
        // An idempotent request can still be refused afterwards, so a guess is not held against it. That is,
        // unless it is a good one and its client holds such an answer already, or the answer could not even
        // be made.
        const bool is_heeded = from == basis::same_target ||
                               !exchange_->matched()->is_idempotent(request.method_name) ||
                               (from == basis::all_alike && budget.held_by(exchange_->payer()) >= size / 2) ||
                               (budget.is_tight() && budget.used() + size > budget.size() / 2 * 3);
        if (is_heeded && (size >= small_body_bytes || budget.is_tight())) {
            lack = exchange_->shortage_for(memory_use::unsent, size);
        }
        if (lack == memory_shortage::none && (is_heeded || from != basis::last_alike) &&
            may_be_made_by_many(*exchange_->matched(), size, budget)) {
            answer_share_.resize(size, memory_use::unsent, *exchange_);
        }
    }
    if (lack != memory_shortage::none) {
        exchange_->respond(refusal_for_answer(lack));
    }
    return lack != memory_shortage::none;
}

void answer_memory::find_room_for(response& answer) {
    const request_data& request = exchange_->request;
    const route* const matched = exchange_->matched();
    answer_share_.clear();
    if (request.stored_job || request.method_name == "HEAD") {
        return;
    }
    const std::size_t size = answer.is_streamed() ? usual_stream_bytes : answer.body().size();
    const bool matters =
        size >= small_body_bytes || (size > negligible_bytes && exchange_->budget().is_tight());
    if (matched && (matters || matched->gives_large_answers.load(std::memory_order_relaxed)) &&
        !answer.is_streamed() && answer.code() < status::bad_request) {
        learn_size(size);
    }
    if (!matters) {
        return;
    }
    charge_caller();
    if (!exchange_->endpoint.preset() && !may_have_acted(request, matched)) {
        if (const memory_shortage lack = exchange_->shortage_for(memory_use::unsent, size);
            lack != memory_shortage::none) {
            answer = refusal_for_answer(lack);
            return;
        }
    }
    answer_share_.resize(answer.body().size(), memory_use::unsent, *exchange_);
}

void answer_memory::learn_size(std::size_t size) const noexcept {
    const route& matched = *exchange_->matched();
    if (!matched.gives_large_answers.load(std::memory_order_relaxed)) {
        matched.gives_large_answers = true;
    }
    exchange_->owner().served().answers.learn(exchange_->request, size);
}

void answer_memory::on_large_piece(std::size_t size, bool is_made_ahead) noexcept {
    if (exchange_->matched()) {
        learn_size(size);
    }
    if (is_made_ahead && size > answer_share_.size()) {
        answer_share_.resize(size, memory_use::unsent, *exchange_);
    }
}

void answer_memory::on_stream(response& answer) noexcept {
    charge_caller();
    answer_share_.resize(answer_share_.size() + bytes_behind_stream(answer), memory_use::unsent, *exchange_);
}

}  // namespace sluice::detail
