#include "monitoring/tracing/span_exporter.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/async/timeout.hpp>
#include <sluice/server/typed/json.hpp>
#include <sluice/threadpool/detail/scheduling.hpp>
#include <sluice/threadpool/this_thread.hpp>

#include "upstream/outgoing_access.hpp"

namespace sluice::detail {

namespace {

constexpr std::size_t spans_in_batch = 512;

struct partial_success {
    std::optional<std::size_t> rejected_spans;
    std::optional<std::string> error_message;
};
BOOST_DESCRIBE_STRUCT(partial_success, (), (rejected_spans, error_message))

struct export_answer {
    std::optional<partial_success> partial;
};
BOOST_DESCRIBE_STRUCT(export_answer, (), (partial))

void describe_schema(schema<partial_success>& rules) {
    rules.camel_case();
}

void describe_schema(schema<export_answer>& rules) {
    rules.member(&export_answer::partial).name("partialSuccess");
}

/// Many collectors answer with no JSON at all.
partial_success rejection_in(std::string_view answer) {
    try {
        return from_json<export_answer>(answer).partial.value_or(partial_success{});
    } catch (const problem&) {
        return {};
    }
}

counter& span_counter(metrics& registry, const std::string& outcome) {
    return registry.counter("sluice_spans_total", "Sampled spans by what became of them.",
                            {{"outcome", outcome}});
}

}  // namespace

span_exporter::span_exporter(const service& served, const tracing_settings& settings)
    : log_{served.log},
      resource_{settings.resource},
      max_queue_{settings.max_queue},
      exported_{&span_counter(served.metrics, "exported")},
      dropped_{&span_counter(served.metrics, "dropped")},
      thread_{"sluice-spans", async::detail::thread_role::other, served, nullptr} {
    state_ = std::make_shared<upstream_state>("(tracing)", served, thread_, overdue_);
    state_->configure(*settings.collector);
    run().start(thread_.get().context().get_scheduler(), abort_.get_token());
}

span_exporter::~span_exporter() {
    is_closing_ = true;
    has_batch_.notify();
    const std::future<void> ended = ended_.get_future();
    ended.wait_for(std::chrono::seconds{2});
    abort_.request_stop();
    ended.wait();
}

bool span_exporter::reserve(std::size_t spans) noexcept {
    if (queued_.fetch_add(spans) + spans <= max_queue_) {
        return true;
    }
    drop(spans);
    return false;
}

void span_exporter::drop(std::size_t reserved) noexcept {
    queued_ -= reserved;
    dropped_->add(reserved);
}

void span_exporter::add(request_spans spans) {
    unsent_.push(*new node{std::move(spans)});
    if (queued_ >= std::min(spans_in_batch, max_queue_ / 2)) {
        has_batch_.notify();
    }
}

task<> span_exporter::run() {
    std::ignore = threadpool::this_thread::set_nice(threadpool::detail::nice_below_io_threads());
    for (bool is_last = false; !is_last;) {
        try {
            task<> waiting = with_timeout(wait_for_batch(), std::chrono::seconds{1});
            co_await std::move(waiting);
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a smaller batch is sent
        }
        is_last = is_closing_;
        co_await send_queued();
    }
    ended_.set_value();
}

task<> span_exporter::wait_for_batch() {
    co_await has_batch_.wait();
}

task<> span_exporter::send_queued() {
    std::vector<request_spans> all;
    async::detail::for_each_node(unsent_.take(), [&all](node& each) {
        all.push_back(std::move(each.value));
        delete &each;
    });
    for (std::span rest{all}; !rest.empty();) {
        std::size_t requests = 0;
        std::size_t spans = 0;
        for (; requests < rest.size() && spans < spans_in_batch; ++requests) {
            spans += rest[requests].spans.size();
        }
        co_await send(rest.first(requests), spans);
        std::ranges::fill(rest.first(requests), request_spans{});
        rest = rest.subspan(requests);
    }
}

task<> span_exporter::send(std::span<const request_spans> batch, std::size_t spans) {
    try {
        outgoing_request asked{"POST", "/v1/traces"};
        outgoing_access::target(asked).clear();  // The settings have the whole path.
        asked.set_body(to_otlp_json(resource_, batch), media::json);
        asked.idempotent = true;
        upstream collector{state_};
        const std::string answer = co_await collector.send<std::string>(std::move(asked));
        const partial_success partial = rejection_in(answer);
        const std::size_t rejected = std::min(partial.rejected_spans.value_or(0), spans);
        queued_ -= spans - rejected;
        exported_->add(spans - rejected);
        drop(rejected);
        if (const std::string message = partial.error_message.value_or("");
            rejected > 0 || !message.empty()) {
            warn(fmt::format("the collector has rejected {} of {} spans: {:.500}", rejected, spans, message));
        }
    } catch (const std::exception& failure) {
        drop(spans);
        warn(fmt::format("spans are being dropped: {}", failure.what()));
    }
}

void span_exporter::warn(const std::string& message) {
    if (warnings_.allows(async::io_context::current().now())) {
        log_.warn(message);
    }
}

}  // namespace sluice::detail
