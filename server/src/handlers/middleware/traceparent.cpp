#include <charconv>

#include <fmt/format.h>

#include <sluice/middleware/traceparent.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "dispatch/exchange.hpp"
#include "handlers/middleware/ids.hpp"
#include "handlers/middleware/own_attachment.hpp"
#include "handlers/middleware/trace_start.hpp"
#include "http/field_lists.hpp"

namespace sluice::detail {
namespace {

bool is_lower_hex(std::string_view text, std::size_t digits) noexcept {
    return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_trace_id(std::string_view text, std::size_t digits) noexcept {
    return is_lower_hex(text, digits) && text.find_first_not_of('0') != std::string_view::npos;
}

/// Only "sampled" and "random" have a meaning, and the others must not be passed on.
std::string known_trace_flags(std::string_view digits) {
    unsigned flags = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), flags, 16);
    return fmt::format("{:02x}", flags & 0b11U);
}

/// Truncates to whole members within 512 bytes, the size that the standard asks everyone to pass on.
std::string bounded_trace_state(std::string state) {
    constexpr std::size_t max_bytes = 512;
    if (state.size() > max_bytes) {
        const std::size_t comma = state.rfind(',', max_bytes);
        state.resize(comma == std::string::npos ? 0 : comma);
    }
    return state;
}

std::optional<trace_context> join_callers_trace(const request& req) {
    const std::string value = combined_value(req.headers(), "traceparent");
    std::string_view rest = value;
    const std::string_view version = cut(rest, '-');
    const std::string_view trace_id = cut(rest, '-');
    const std::string_view parent_id = cut(rest, '-');
    const std::string_view flags = rest.substr(0, rest.find('-'));
    // A later version may have more parts.
    if (!is_lower_hex(version, 2) || version == "ff" || (version == "00" && flags != rest) ||
        !is_trace_id(trace_id, 32) || !is_trace_id(parent_id, 16) || !is_lower_hex(flags, 2)) {
        return std::nullopt;
    }
    return trace_context{.trace_id = std::string{trace_id},
                         .parent_id = std::string{parent_id},
                         .span_id = random_id(16),
                         .flags = known_trace_flags(flags),
                         .state = bounded_trace_state(combined_value(req.headers(), "tracestate"))};
}

/// From 0 up to 1, and the same in every service that sees the trace.
double draw_of(std::string_view trace_id) noexcept {
    const std::string_view digits = trace_id.substr(trace_id.size() - 12);
    std::uint64_t bits = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), bits, 16);
    return static_cast<double>(bits) * 0x1p-48;
}

struct traceparent_layer {
    void operator()(request& req) const {
        const service& served = exchange::of(request_data::of(req).context).owner().served();
        trace_context trace = served.tracer && options.accept_incoming
                                  ? attached_by<trace_context>(served.tracer, req)
                                  : start_trace(req, options.accept_incoming, served.sampling);
        add_to_log_prefix(req, trace.trace_id, "trace=");
        attach_as(this, req, std::move(trace));
    }

    void operator()(const request& req, response& answer) const {
        answer.set_header("traceparent", traceparent_text{attached_by<trace_context>(this, req)}.view());
    }

    traceparent_options options;
};

}  // namespace

trace_context start_trace(const request& req, bool accepts_incoming, sampler sampling) {
    std::optional<trace_context> joined = accepts_incoming ? join_callers_trace(req) : std::nullopt;
    if (!joined) {
        joined = trace_context{random_id(32), {}, random_id(16), "00", {}};
    } else if (sampling.follows_caller) {
        return std::move(*joined);
    }
    const bool is_random = joined->flags >= "02";
    const bool is_drawn = sampling.ratio >= 1 || draw_of(joined->trace_id) < sampling.ratio;
    joined->flags.back() = static_cast<char>('0' + (is_random ? 2 : 0) + (is_drawn ? 1 : 0));
    return std::move(*joined);
}

traceparent_text::traceparent_text(const trace_context& trace, std::string_view span_id) {
    using namespace std::string_view_literals;
    for (const std::string_view part : {"00-"sv,
                                        {trace.trace_id},
                                        "-"sv,
                                        span_id.empty() ? trace.span_id : span_id,
                                        "-"sv,
                                        {trace.flags}}) {
        text_.append(part);
    }
}

}  // namespace sluice::detail

std::string sluice::trace_context::traceparent() const {
    return std::string{detail::traceparent_text{*this}.view()};
}

std::string sluice::trace_context::to_bytes() const {
    return trace_id + '-' + parent_id + '-' + span_id + '-' + flags + '-' + state;
}

sluice::trace_context sluice::trace_context::from_bytes(std::string_view bytes) {
    const auto next_part = [&bytes] { return std::string{detail::cut(bytes, '-')}; };
    return {next_part(), next_part(), next_part(), next_part(), std::string{bytes}};
}

sluice::middleware sluice::traceparent(traceparent_options options) {
    return detail::traceparent_layer{options};
}
