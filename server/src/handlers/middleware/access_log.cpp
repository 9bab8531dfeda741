#include <fmt/chrono.h>

#include <sluice/async/io_context.hpp>
#include <sluice/middleware/access_log.hpp>
#include <sluice/middleware/auth.hpp>
#include <sluice/middleware/request_id.hpp>
#include <sluice/middleware/traceparent.hpp>
#include <sluice/settings/options.hpp>

#include "handlers/middleware/line_writer.hpp"
#include "handlers/middleware/log_line.hpp"
#include "handlers/middleware/own_attachment.hpp"
#include "http/credentials.hpp"
#include "http/phases.hpp"
#include "http/request_data.hpp"
#include "http/response_access.hpp"

namespace sluice::detail {
namespace {

std::string utc_timestamp() {
    const auto now = std::chrono::system_clock::now();
    const std::tm parts = fmt::gmtime(std::chrono::system_clock::to_time_t(now));
    return fmt::format("{:%FT%T}.{:03}Z", parts,
                       now.time_since_epoch() / std::chrono::milliseconds{1} % 1000);
}

/// Nothing for a stream whose length is not known.
std::optional<std::uint64_t> body_bytes_to_send(const request& req, response& answer) {
    if (const status code = answer.code(); req.method() == "HEAD" || code == status::no_content ||
                                           code == status::reset_content || code == status::not_modified) {
        return 0;
    }
    return answer.is_streamed() ? response_access::source(answer)->length : answer.body().size();
}

template <class Attachment>
std::string_view attached_text(const request& req, std::string Attachment::* member) {
    const auto* const found = req.find<Attachment>();
    return found ? found->*member : std::string_view{};
}

struct sent_response {
    status code;
    std::optional<std::uint64_t> bytes;
    stream_outcome outcome = stream_outcome::complete;
};

double in_milliseconds(async::duration time) noexcept {
    return std::chrono::duration<double, std::milli>{time}.count();
}

/// Adds nothing if all that the request did was run.
void add_timings(log_line& line, const request_context& context, async::time_point now) {
    const timeline& times = context.times;
    std::string parts;
    for_each_activity(context, now, [&parts](const activity& each) {
        fmt::format_to(std::back_inserter(parts), "{}{}:{}={:.3f}", parts.empty() ? "" : " ",
                       name_of_kind(each.type), each.name, in_milliseconds(each.end - each.start));
    });
    bool has_parts = !parts.empty() || times.time_of(moment::queued);
    for_each_phase(times, now,
                   [&](const phase& each) { has_parts |= each.name != "run" && each.end > each.start; });
    if (!has_parts) {
        return;
    }
    for_each_phase(times, now, [&line](const phase& each) {
        line.add_number(std::string{each.name} + "_ms",
                        fmt::format("{:.3f}", in_milliseconds(each.end - each.start)));
    });
    line.add_text("parts_ms", parts);
}

std::string access_line(access_log_format format, const request& req, const sent_response& sent,
                        async::time_point began, async::time_point now) {
    log_line line{format};
    line.add_text("time", utc_timestamp());
    line.add_text("client", req.client_address());
    line.add_text("method", req.method());
    line.add_text("target", without_credentials(req.target()));
    line.add_number("status", fmt::to_string(static_cast<int>(sent.code)));
    if (sent.bytes) {
        line.add_number("bytes", fmt::to_string(*sent.bytes));
    }
    line.add_number("ms", fmt::format("{:.3f}", in_milliseconds(now - began)));
    line.add_text("stream", sent.outcome == stream_outcome::complete ? "" : name_of_outcome(sent.outcome));
    line.add_text("user", attached_text(req, &principal::name));
    line.add_text("request_id", attached_text(req, &correlation_id::text));
    line.add_text("trace_id", attached_text(req, &trace_context::trace_id));
    line.add_text("referer", without_credentials(req.header("Referer").value_or("")));
    line.add_text("user_agent", req.header("User-Agent").value_or(""));
    add_timings(line, request_data::of(req).context, now);
    return std::move(line).finish();
}

struct access_log_layer {
    struct start {
        async::time_point time;
    };

    void operator()(request& req) const { attach_as(this, req, start{async::io_context::current().now()}); }

    void operator()(request& req, response& answer) const {
        const sent_response head{answer.code(), body_bytes_to_send(req, answer)};
        if (!answer.is_streamed() || head.code == status::switching_protocols) {
            write(req, head);
            return;
        }
        static_cast<request_data&>(req).on_stream_end.emplace_back(
            [this, &req, head](const stream_summary& end) {
                // Middleware further out may have replaced the stream.
                const bool knows_size = head.bytes && end.outcome == stream_outcome::complete;
                write(req, {head.code, knows_size ? *head.bytes : end.bytes, end.outcome});
            });
    }

    void write(const request& req, const sent_response& sent) const {
        async::io_context& loop = *request_data::of(req).context.origin;
        writer->add(access_line(format, req, sent, attached_by<start>(this, req).time, loop.now()),
                    loop.get_scheduler().log(), *request_data::of(req).reloads);
    }

    std::unique_ptr<line_writer> writer;
    access_log_format format;
};

}  // namespace
}  // namespace sluice::detail

sluice::middleware sluice::access_log(access_log_options options) {
    if (options.write && !options.to.empty()) {
        throw config_error{"access_log: it has both .to and .write; give one, or add a second access_log"};
    }
    if (options.max_queue_bytes == 0) {
        throw config_error{"access_log: it would drop every line; give .max_queue_bytes a value above 0"};
    }
    auto writer = std::make_unique<detail::line_writer>(
        options.write ? detail::function_sink(std::move(options.write))
                      : detail::file_sink(options.to.empty() ? "stderr" : options.to),
        options.max_queue_bytes);
    return detail::access_log_layer{std::move(writer), options.format};
}
