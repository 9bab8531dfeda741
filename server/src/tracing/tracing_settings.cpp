#include "tracing/tracing_settings.hpp"

#include <cerrno>
#include <cstdlib>

#include <fmt/format.h>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

#include "upstream/network.hpp"

namespace sluice::detail {

namespace {

/// Empty if it is not set.
std::string variable(const std::string& name) {
    const char* const value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): sluice sets none
    return std::string{trim(value ? value : "")};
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
            pairs.emplace_back(name, percent_decode(trim(value)));
        }
    }
    return pairs;
}

double ratio_from_environment() {
    const std::string sampler = variable("OTEL_TRACES_SAMPLER");
    const double ratio = from_text<double>(variable("OTEL_TRACES_SAMPLER_ARG")).value_or(1);
    if (sampler.ends_with("always_on") || sampler.ends_with("always_off")) {
        return sampler.ends_with("on") ? 1 : 0;
    }
    return ratio >= 0 && ratio <= 1 ? ratio : 1;
}

std::string endpoint_from_environment(const async::logger& log) {
    std::string endpoint = exporter_variable("ENDPOINT");
    if (endpoint.empty() || equals_ignoring_case(variable("OTEL_SDK_DISABLED"), "true") ||
        variable("OTEL_TRACES_EXPORTER") == "none") {
        return {};
    }
    try {
        if (exporter_variable("PROTOCOL") == "grpc") {
            throw std::invalid_argument{"it is for gRPC, and sluice sends OTLP/HTTP, usually to port 4318"};
        }
        if (parse_url(endpoint).target.find('?') != std::string::npos) {
            throw std::invalid_argument{"it cannot have a query"};
        }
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

std::optional<upstream_settings> read_collector(const options& section, const async::logger& log) {
    const bool is_in_section = section.contains("endpoint");
    const std::string endpoint = section.get("endpoint", is_in_section ? "" : endpoint_from_environment(log));
    upstream_settings collector{.connection = read_connection(section, "endpoint", endpoint),
                                .fields = read_field_lines(section, "headers"),
                                .max_connections = 1};
    if (endpoint.empty()) {
        return std::nullopt;
    }
    std::string& path = collector.connection.url.target;
    const bool is_whole_url = !is_in_section && !variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").empty();
    if (!is_whole_url && !path.ends_with("/v1/traces")) {
        path += "/v1/traces";
    }
    for (auto& [name, value] : pairs_in(exporter_variable("HEADERS"))) {
        if (is_token(name) && is_field_value(value)) {
            collector.fields.emplace_back(std::move(name), std::move(value));
        }
    }
    return collector;
}

}  // namespace

tracing_settings::tracing_settings(const options& section, const async::logger& log)
    : sample_ratio{section.get("sample_ratio", ratio_from_environment())},
      max_queue{section.get("max_queue", std::size_t{8192}, 256, SIZE_MAX)},
      resource{read_resource(section)},
      collector{read_collector(section, log)} {
    if (sample_ratio < 0 || sample_ratio > 1) {
        section.reject("sample_ratio", "it must be from 0 to 1");
    }
}

}  // namespace sluice::detail
