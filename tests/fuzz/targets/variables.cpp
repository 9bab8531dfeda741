#include <cstdlib>

#include <spdlog/logger.h>

#include <sluice/server/settings.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "monitoring/tracing/tracing_settings.hpp"
#include "targets/target.hpp"

namespace sluice::fuzz {
namespace {

/// Each line of the input as the value of one of OpenTelemetry's variables. `setenv` would keep every value.
class otel_variables {
public:
    // NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment
    explicit otel_variables(std::string_view input) {
        for (std::size_t index = 0; index < names.size(); ++index) {
            assignments_[index].append(names[index]).append("=").append(detail::cut(input, '\n'));
            ::putenv(assignments_[index].data());
        }
    }
    ~otel_variables() {
        for (const char* const name : names) {
            ::unsetenv(name);
        }
    }
    // NOLINTEND(concurrency-mt-unsafe)
    otel_variables(const otel_variables&) = delete;
    otel_variables& operator=(const otel_variables&) = delete;

private:
    static constexpr std::array names{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_HEADERS",
                                      "OTEL_RESOURCE_ATTRIBUTES",    "OTEL_TRACES_SAMPLER",
                                      "OTEL_TRACES_SAMPLER_ARG",     "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"};

    std::array<std::string, names.size()> assignments_;
};

void check_variables(std::string_view input) {
    static const async::logger silent{std::make_shared<spdlog::logger>("silent")};
    const otel_variables environment{input};
    const settings none;
    const detail::tracing_settings read{none.section("tracing"), silent};
    expect(read.sampling.ratio >= 0 && read.sampling.ratio <= 1, "a ratio is from 0 to 1");
    for (const auto& [name, value] : read.collector ? read.collector->fields : text_pairs{}) {
        expect(detail::is_token(name) && detail::is_field_value(value), "a field fits a request");
    }
    none.check();  // A variable may be meant for another program, so it never stops this one.
}

}  // namespace

target variables_target() {
    return {"variables",
            check_variables,
            {"http://[::1]:4318/a?key=1\napi-key=a%20b, x='y'\nservice.name=shop,a=%C3%A9\n"
             "parentbased_traceidratio\n0.25",
             "\n\n\nalways_off\n\n\"http://collector:4318/traces\""}};
}

}  // namespace sluice::fuzz
