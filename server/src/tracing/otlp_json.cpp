#include <cmath>

#include <fmt/format.h>

#include <sluice/server/json.hpp>

#include "middleware/ids.hpp"
#include "tracing/span.hpp"

namespace sluice::detail {

namespace {

/// OTLP differs from protobuf's usual JSON in two ways: ids are hexadecimal, and enums are always numbers.
class otlp_writer {
public:
    std::string write(const span_attributes& resource, std::span<const request_spans> requests) && {
        text_ = R"({"resourceSpans":[{"resource":{)";
        write_attributes(resource);
        text_ += R"(},"scopeSpans":[{"scope":{"name":"sluice"},"spans":[)";
        for (const request_spans& request : requests) {
            for (const span_record& span : request.spans) {
                write_span(request, span);
            }
        }
        return std::move(text_ += "]}]}]}");
    }

private:
    template <class... Values>
    void write_text(fmt::format_string<Values...> form, Values&&... values) {
        fmt::format_to(std::back_inserter(text_), form, std::forward<Values>(values)...);
    }

    void begin_item() { text_ += text_.back() == '[' ? "{" : ",{"; }

    void write_span(const request_spans& request, const span_record& span) {
        const auto in_nanoseconds = [](auto time) {
            return std::chrono::nanoseconds{time.time_since_epoch()}.count();
        };
        const span_record& first = request.spans.front();
        begin_item();
        write_text(R"("traceId":"{}","spanId":"{}","name":{},"kind":{},)", request.trace_id,
                   span.id.empty() ? random_id(16) : span.id, to_json(span.name),
                   static_cast<int>(span.kind));
        if (const std::string& parent = &span == &first ? request.parent_id : first.id; !parent.empty()) {
            write_text(R"("parentSpanId":"{}",)", parent);
        }
        if (!request.trace_state.empty()) {
            write_text(R"("traceState":{},)", to_json(request.trace_state));
        }
        write_text(R"("startTimeUnixNano":"{}","endTimeUnixNano":"{}",)", in_nanoseconds(span.start),
                   in_nanoseconds(span.end));
        write_attributes(span.attributes);
        text_ += span.has_failed ? R"(,"status":{"code":2}})" : "}";
    }

    void write_attributes(const span_attributes& attributes) {
        text_ += R"("attributes":[)";
        for (const auto& [key, value] : attributes) {
            begin_item();
            write_text(R"("key":{},"value":{{)", to_json(key));
            std::visit([this](const auto& held) { write_value(held); }, value);
            text_ += "}}";
        }
        text_ += ']';
    }

    void write_value(const std::string& value) { write_text(R"("stringValue":{})", to_json(value)); }
    void write_value(std::int64_t value) { write_text(R"("intValue":"{}")", value); }
    void write_value(bool value) { write_text(R"("boolValue":{})", value); }
    void write_value(double value) {
        const char* const infinity = value > 0 ? R"("Infinity")" : R"("-Infinity")";
        const char* const special = std::isnan(value) ? R"("NaN")" : infinity;
        write_text(R"("doubleValue":{})", std::isfinite(value) ? to_json(value) : special);
    }

    std::string text_;
};

}  // namespace

std::string to_otlp_json(const span_attributes& resource, std::span<const request_spans> requests) {
    return otlp_writer{}.write(resource, requests);
}

}  // namespace sluice::detail
