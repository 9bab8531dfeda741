#include "monitoring/tracing/exporting_tracer.hpp"

#include "dispatch/exchange.hpp"
#include "handlers/middleware/ids.hpp"
#include "handlers/middleware/own_attachment.hpp"
#include "handlers/middleware/trace_start.hpp"
#include "http/phases.hpp"

namespace sluice::detail {

namespace {

/// Makes the spans of one request that has ended.
class span_maker {
public:
    span_maker(const exchange& ended, const trace_context& trace)
        : exchange_{&ended}, times_{&ended.request.context.times}, trace_{&trace} {}

    [[nodiscard]] std::size_t count() const {
        std::size_t spans = 1 + activities_.size();
        for_each_shown_phase([&spans](const phase&) { ++spans; });
        return spans;
    }

    [[nodiscard]] request_spans make() const {
        request_spans made{trace_->trace_id, trace_->state, is_job() ? trace_->span_id : trace_->parent_id};
        made.spans.push_back(span_of_request());
        for_each_shown_phase([&](const phase& each) {
            made.spans.push_back({.name = std::string{each.name},
                                  .start = on_wall_clock(each.start),
                                  .end = on_wall_clock(each.end),
                                  .attributes = each.name == "run"
                                                    ? batch_attributes(exchange_->endpoint.heavy_run())
                                                    : span_attributes{}});
        });
        for (const activity* const each : activities_) {
            made.spans.push_back(span_of(*each));
        }
        return made;
    }

private:
    /// Whether it came from Redis or from the store. The trace's span is then the one that submitted it.
    [[nodiscard]] bool is_job() const noexcept { return exchange_->endpoint.preset(); }

    [[nodiscard]] std::chrono::system_clock::time_point on_wall_clock(async::time_point time) const noexcept {
        return wall_now_ - std::chrono::duration_cast<std::chrono::system_clock::duration>(now_ - time);
    }

    /// A whole response is handed to its connection in no time.
    template <class Visit>
    void for_each_shown_phase(Visit visit) const {
        for_each_phase(*times_, now_, [&](const phase& each) {
            if (each.name != "send" || each.end > each.start) {
                visit(each);
            }
        });
    }

    [[nodiscard]] span_record span_of_request() const {
        constexpr std::size_t max_text_bytes = 1024;
        const auto bounded = [](std::string_view text) {
            return std::string{text.substr(0, max_text_bytes)};
        };
        const request_data& req = exchange_->request;
        const std::string method{req.method()};
        const auto code = static_cast<std::int64_t>(exchange_->sent_status());
        span_record span{.name = req.pattern().empty() ? method : method + ' ' + std::string{req.pattern()},
                         .kind = is_job() ? span_kind::consumer : span_kind::server,
                         .id = is_job() ? random_id(16) : trace_->span_id,
                         .start = on_wall_clock(times_->time_of(moment::began).value_or(now_)),
                         .end = on_wall_clock(times_->time_of(moment::done).value_or(now_)),
                         .has_failed = code >= 500};
        span_attributes& attributes = span.attributes;
        attributes.reserve(10);
        const auto add_text = [&](const char* name, std::string_view value) {
            if (!value.empty()) {
                attributes.emplace_back(name, bounded(value));
            }
        };
        add_text("http.request.method", method);
        add_text("http.route", req.pattern());
        attributes.emplace_back("http.response.status_code", code);
        add_text("error.type", span.has_failed ? std::to_string(code) : "");
        add_text("url.path", req.encoded_path);
        if (!is_job()) {
            add_text("url.scheme", req.peer->uses_tls ? "https" : "http");
        }
        add_text("client.address", req.client_address());
        add_text("user_agent.original", req.header("User-Agent").value_or(""));
        if (const std::size_t dropped = times_->dropped_activities(); dropped > 0) {
            attributes.emplace_back("sluice.dropped_spans", static_cast<std::int64_t>(dropped));
        }
        return span;
    }

    [[nodiscard]] span_record span_of(const activity& done) const {
        const std::string usual_name = done.type == activity::kind::step ? "step " + done.name : done.name;
        span_record span{.name = done.span_name.empty() ? usual_name : done.span_name,
                         .kind = done.type == activity::kind::call ? span_kind::client : span_kind::internal,
                         .id = done.span_id,
                         .start = on_wall_clock(done.start),
                         .end = on_wall_clock(done.end),
                         .has_failed = done.has_failed,
                         .attributes = done.attributes};
        if (done.type != activity::kind::span) {
            span.attributes.emplace_back("sluice.queue_wait_ms",
                                         std::chrono::duration<double, std::milli>{done.waited}.count());
        }
        return span;
    }

    const exchange* exchange_;
    const timeline* times_;
    const trace_context* trace_;
    std::vector<const activity*> activities_ = times_->activities();
    async::time_point now_ = exchange_->loop().now();
    std::chrono::system_clock::time_point wall_now_ = std::chrono::system_clock::now();
};

}  // namespace

void exporting_tracer::on_begin(exchange& begun) {
    const service& served = begun.owner().served();
    attach_as(served.tracer, begun.request, start_trace(begun.request, true, served.sampling));
}

void exporting_tracer::on_end(const exchange& ended) noexcept {
    std::size_t reserved = 0;
    try {
        const auto* const trace = ended.request.find<trace_context>();
        if (!trace || !is_sampled(*trace) || ended.phase() < request_phase::sending) {
            return;
        }
        const span_maker maker{ended, *trace};
        if (const std::size_t spans = maker.count(); exporter_.reserve(spans)) {
            reserved = spans;
            exporter_.add(maker.make());
        }
    } catch (const std::exception&) {
        exporter_.drop(reserved);
    }
}

}  // namespace sluice::detail
