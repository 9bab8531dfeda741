#include "monitoring/tracing/tracing_settings.hpp"

#include <cerrno>
#include <cstdlib>

#include <fmt/format.h>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/settings/detail/nearest.hpp>
#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

namespace sluice::detail {

namespace {

/// Docker's `--env-file` leaves the quotes of a value in it.
std::string_view unquoted(std::string_view text) noexcept {
    text = trim_blanks(text);
    const bool is_quoted = text.size() >= 2 && text.front() == text.back() && text.find_first_of("\"'") == 0;
    return is_quoted ? trim_blanks(text.substr(1, text.size() - 2)) : text;
}

/// Empty if it is not set.
std::string variable(const std::string& name) {
    const char* const value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): sluice sets none
    return std::string{unquoted(value ? value : "")};
}

/// The variable for traces comes before the one for all signals.
std::string exporter_variable(const std::string& suffix) {
    const std::string own = variable("OTEL_EXPORTER_OTLP_TRACES_" + suffix);
    return own.empty() ? variable("OTEL_EXPORTER_OTLP_" + suffix) : own;
}

/// From "name=value,name=value", in which values are percent-encoded.
text_pairs pairs_in(std::string_view list) {
    text_pairs pairs;
    while (!list.empty()) {
        std::string_view value = cut(list, ',');
        if (const std::string_view name = trim(cut(value, '=')); !name.empty()) {
            pairs.emplace_back(name, percent_decode(unquoted(value)));
        }
    }
    return pairs;
}

sampler sampler_from_environment(const async::logger& log) {
    constexpr std::string_view prefix = "parentbased_";
    std::string name = fold_name(variable("OTEL_TRACES_SAMPLER"));
    const bool follows_caller = name.empty() || name.starts_with(prefix);
    name.erase(0, name.starts_with(prefix) ? prefix.size() : 0);
    if (name == "always_on" || name == "always_off") {
        return {name == "always_on" ? 1.0 : 0.0, follows_caller};
    }
    if (!name.empty() && name != "traceidratio") {
        log.warn(
            "OTEL_TRACES_SAMPLER is ignored: use always_on, always_off or traceidratio, with or without "
            "parentbased_");
        return {};
    }
    const std::string argument = variable("OTEL_TRACES_SAMPLER_ARG");
    const double ratio = argument.empty() ? 1 : from_text<double>(std::string{argument}).value_or(-1);
    if (ratio < 0 || ratio > 1) {
        log.warn("OTEL_TRACES_SAMPLER_ARG is ignored: it must be a number from 0 to 1");
        return {1, follows_caller};
    }
    return {ratio, follows_caller};
}

bool has_whole_url() {
    return !variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").empty();
}

std::string endpoint_from_environment(const async::logger& log) {
    std::string endpoint = exporter_variable("ENDPOINT");
    if (endpoint.empty() || equals_ignoring_case(variable("OTEL_SDK_DISABLED"), "true") ||
        fold_name(variable("OTEL_TRACES_EXPORTER")) == "none") {
        return {};
    }
    try {
        if (fold_name(exporter_variable("PROTOCOL")) == "grpc") {
            throw std::invalid_argument{"it is for gRPC, and sluice sends OTLP/HTTP, usually to port 4318"};
        }
        std::ignore = parse_url(endpoint);
        return endpoint;
    } catch (const std::invalid_argument& mistake) {
        log.warn(
            fmt::format("no spans are exported, because of OTEL_EXPORTER_OTLP_ENDPOINT: {}", mistake.what()));
        return {};
    }
}

span_attributes read_resource(const options& section) {
    std::string name = std::string{"unknown_service:"} + program_invocation_short_name;
    span_attributes resource;
    for (auto& [key, value] : pairs_in(variable("OTEL_RESOURCE_ATTRIBUTES"))) {
        if (key == "service.name") {
            name = std::move(value);
        } else {
            resource.emplace_back(std::move(key), std::move(value));
        }
    }
    const std::string own_variable = variable("OTEL_SERVICE_NAME");
    resource.emplace_back("service.name",
                          section.get("service_name", own_variable.empty() ? name : own_variable));
    return resource;
}

/// They usually hold the key for one collector, which no other may see.
void add_fields_from_environment(upstream_settings& collector, const async::logger& log) {
    const text_pairs fields = pairs_in(exporter_variable("HEADERS"));
    bool is_their_collector = false;
    try {
        is_their_collector =
            parse_url(exporter_variable("ENDPOINT")).origin == collector.connection.url.origin;
    } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): the environment names none
    }
    if (!fields.empty() && !is_their_collector) {
        log.warn(
            "OTEL_EXPORTER_OTLP_HEADERS is not sent, as tracing.endpoint is not the environment's collector. "
            "Use tracing.headers");
        return;
    }
    for (const auto& [name, value] : fields) {
        if (is_token(name) && !value.empty() && is_field_value(value)) {
            collector.fields.emplace_back(name, value);
        } else {
            log.warn("a part of OTEL_EXPORTER_OTLP_HEADERS is not sent: each must have the form name=value");
        }
    }
}

std::optional<upstream_settings> read_collector(const options& section, const async::logger& log) {
    const std::string inherited = section.contains("endpoint") ? "" : endpoint_from_environment(log);
    // Its query may hold a key, and so is not among the settings that are shown.
    const std::string endpoint = section.get("endpoint", inherited.substr(0, inherited.find('?')));
    upstream_settings collector{.connection = read_connection(section, "endpoint", endpoint),
                                .fields = read_field_lines(section, "headers"),
                                .max_connections = 1};
    if (endpoint.empty()) {
        return std::nullopt;
    }
    http_url& url = collector.connection.url;
    if (!inherited.empty()) {
        url.query = parse_url(inherited).query;
    }
    if (!inherited.empty() && has_whole_url()) {
        const std::string whole = parse_url(inherited).path;
        url.path = whole.empty() ? "/" : whole;
    } else if (!url.path.ends_with("/v1/traces")) {
        url.path += "/v1/traces";
    }
    add_fields_from_environment(collector, log);
    return collector;
}

}  // namespace

tracing_settings::tracing_settings(const options& section, const async::logger& log)
    : sampling{sampler_from_environment(log)},
      max_queue{section.get("max_queue", std::size_t{8192}, 256, SIZE_MAX)},
      resource{read_resource(section)},
      collector{read_collector(section, log)} {
    sampling.ratio = section.get("sample_ratio", sampling.ratio);
    if (sampling.ratio < 0 || sampling.ratio > 1) {
        section.reject("sample_ratio", "it must be from 0 to 1");
    }
}

}  // namespace sluice::detail
