#include "load/scenario.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include <sluice/text/detail/from_chars.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::bench {
namespace {

constexpr seconds longest_span = std::chrono::days{30};

std::optional<seconds> parse_span(std::string_view text) {
    double count = 0;
    const char* const end = text.data() + text.size();
    const auto [rest, error] = detail::number_from_chars(text.data(), end, count);
    const std::string_view unit = detail::trim({rest, end});
    for (const auto& [name, length] :
         {std::pair{"us", 1e-6}, {"ms", 1e-3}, {"s", 1.0}, {"m", 60.0}, {"h", 3600.0}}) {
        const seconds span{count * length};
        if (error == std::errc{} && (unit == name || text == "0") && count >= 0 && span <= longest_span) {
            return span;
        }
    }
    return std::nullopt;
}

std::optional<seconds> read_span(const options& section, std::string_view key,
                                 std::optional<seconds> fallback, bool may_be_zero = false) {
    const std::string text = section.get(key, "");
    const std::optional<seconds> span = parse_span(detail::trim(text));
    if (section.contains(key) && (!span || (span->count() == 0 && !may_be_zero))) {
        section.reject(key, fmt::format("expected a positive time with its unit, as in \"250ms\", \"4s\" or "
                                        "\"2m\", up to 30 days, but got {:?}",
                                        text));
    }
    return span ? span : fallback;
}

std::optional<double> read_amount(const options& section, std::string_view key,
                                  std::optional<double> fallback, double least, double most) {
    const double amount = section.get(key, least);
    if (!(amount >= least && amount <= most)) {  // NOLINT(readability-simplify-boolean-expr): it may be NaN
        section.reject(key, fmt::format("expected a number from {} to {}, but got {}", least, most, amount));
    }
    return section.contains(key) ? amount : fallback;
}

std::string read_file(const options& section, std::string_view key, const std::filesystem::path& file) {
    const std::ifstream stream{file, std::ios::binary};
    if (!stream || std::filesystem::is_directory(file)) {
        section.reject(key, fmt::format("cannot read {}", file.string()));
    }
    std::ostringstream bytes;
    bytes << stream.rdbuf();
    return std::move(bytes).str();
}

/// In the order of their names, and without hidden files such as .DS_Store.
std::vector<std::string> read_folder(const options& section, std::string_view key,
                                     const std::string& folder) {
    std::set<std::filesystem::path> files;
    std::error_code error;
    for (const auto& each : std::filesystem::directory_iterator{folder, error}) {
        if (each.is_regular_file() && !each.path().filename().string().starts_with('.')) {
            files.insert(each.path());
        }
    }
    if (files.empty()) {
        section.reject(key, fmt::format("{}: {}", folder, error ? error.message() : "it has no files"));
    }
    std::vector<std::string> contents;
    contents.reserve(files.size());
    for (const std::filesystem::path& each : files) {
        contents.push_back(read_file(section, key, each));
    }
    return contents;
}

void read_body(const options& section, route_load& route) {
    route.body = section.get("body", route.body);
    const std::string file = section.path("body_file", "");
    const std::string folder = section.path("body_folder", "");
    if (!file.empty() && section.contains("body")) {
        section.reject("body_file", "give either this or body");
    }
    if (!folder.empty() && (section.contains("body") || !file.empty())) {
        section.reject("body_folder", "give only one of this, body and body_file");
    }
    if (!file.empty()) {
        route.body = read_file(section, "body_file", file);
    }
    if (!folder.empty()) {
        route.bodies =
            std::make_shared<const std::vector<std::string>>(read_folder(section, "body_folder", folder));
    } else if (!file.empty() || section.contains("body")) {
        route.bodies.reset();
    }
}

void read_paths(const options& section, route_load& route) {
    route.path = request_target(section.get("path", route.path));
    route.paths = section.get("paths", section.contains("path") ? std::vector<std::string>{} : route.paths);
    std::ranges::transform(route.paths, route.paths.begin(), request_target);
    if (section.contains("path") && section.contains("paths")) {
        section.reject("paths", "give either this or path");
    }
}

void read_headers(const options& section, route_load& route) {
    std::vector<std::string> own;
    for (const std::string& line : section.get("headers", std::vector<std::string>{})) {
        std::string_view value = line;
        const std::string_view name = detail::trim(detail::cut(value, ':'));
        if (line.find(':') == std::string::npos || !detail::is_token(name) ||
            !detail::is_field_value(value)) {
            section.reject("headers",
                           fmt::format("expected a list of \"Name: value\", but it has {:?}", line));
        }
        // The body is framed here, so fields copied from another client's request must not say otherwise.
        if (!detail::list_contains("Content-Length,Transfer-Encoding", name)) {
            std::erase_if(route.headers, [&](std::string_view earlier) {
                return detail::equals_ignoring_case(detail::cut(earlier, ':'), name);
            });
            own.push_back(fmt::format("{}: {}", name, detail::trim(value)));
        }
    }
    route.headers.insert(route.headers.end(), own.begin(), own.end());
}

/// The top level has the same keys as a route, and gives every route its defaults.
route_load read_route(const options& section, route_load route) {
    read_paths(section, route);
    route.method = section.get("method", route.method);
    std::ranges::transform(route.method, route.method.begin(),
                           [](unsigned char letter) { return std::toupper(letter); });
    if (!route.method.empty() && !detail::is_token(route.method)) {
        section.reject("method", fmt::format("expected a method such as POST, but got {:?}", route.method));
    }
    read_headers(section, route);
    read_body(section, route);
    route.rate = *read_amount(section, "rate", route.rate, route_load::min_rate, 10'000'000);
    route.target = *read_span(section, "target", route.target);
    route.light = section.get("light", route.light);
    thresholds& limits = route.limits;
    limits = {read_span(section, "max_p50", limits.max_p50), read_span(section, "max_p90", limits.max_p90),
              read_span(section, "max_p99", limits.max_p99),
              read_amount(section, "max_failed_percent", limits.max_failed_percent, 0, 100),
              read_amount(section, "min_goodput", limits.min_goodput, 0, 10'000'000)};
    return route;
}

route_load completed(route_load route, std::string name, const options& section) {
    if (route.rate == 0) {
        section.reject("rate", "is missing: say how many requests to send each second");
    }
    if (route.method.empty()) {
        route.method = route.body.empty() && !route.bodies ? "GET" : "POST";
    }
    route.name = std::move(name);
    return route;
}

std::vector<route_load> routes_of_clients(const options& clients, const std::vector<route_load>& routes) {
    std::vector<route_load> all;
    for (const std::string& name : clients.sections()) {
        const options section = clients.section(name);
        const std::vector<std::string> chosen = section.get("routes", std::vector<std::string>{});
        for (const std::string& each : chosen) {
            if (std::ranges::count(routes, each, &route_load::name) == 0) {
                section.reject("routes", fmt::format("there is no route {:?}", each));
            }
        }
        const std::string address = section.get("address", "");
        const double scale = *read_amount(section, "scale", 1, 0.001, 10'000);
        for (route_load route : routes) {
            read_headers(section, route);
            if (chosen.empty() || std::ranges::count(chosen, route.name) > 0) {
                route.name = fmt::format("{} from {}", route.name, name);
                route.client = name;
                route.address = address;
                route.rate *= scale;
                all.push_back(std::move(route));
            }
        }
    }
    return all;
}

}  // namespace

scenario scenario::read(const options& given, bool needs_url) {
    scenario plan;
    const std::string address = given.get("url", "");
    if (const std::optional<url> parsed = parse_typed_url(address)) {
        plan.server = *parsed;
    } else if (needs_url) {
        given.reject("url",
                     "expected an address such as \"http://127.0.0.1:8080/path\", without a user name");
    }
    plan.insecure = given.get("insecure", plan.insecure);
    plan.http2 = given.get("http2", plan.http2);
    plan.duration = *read_span(given, "duration", plan.duration);
    plan.warmup = *read_span(given, "warmup", plan.warmup, true);
    plan.timeout = *read_span(given, "timeout", plan.timeout);
    plan.poisson = given.choose("arrivals", "even", {"even", "poisson"}) == "poisson";
    plan.seed = given.get("seed", plan.seed);
    plan.max_connections = given.get("max_connections", plan.max_connections, 1, 1'000'000);

    const route_load defaults = read_route(given, {.method = "", .path = plan.server.target()});
    for (const std::string& name : given.section("routes").sections()) {
        const options section = given.section("routes").section(name);
        plan.routes.push_back(completed(read_route(section, defaults), name, section));
    }
    if (plan.routes.empty()) {
        plan.routes.push_back(completed(defaults, defaults.path, given));
    }
    if (const options clients = given.section("clients"); !clients.sections().empty()) {
        plan.routes = routes_of_clients(clients, plan.routes);
    }
    given.check();
    return plan;
}

}  // namespace sluice::bench
