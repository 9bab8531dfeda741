#include "command_line.hpp"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <set>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <sluice/server/settings.hpp>
#include <sluice/settings/detail/option_store.hpp>
#include <sluice/threadpool/cpus.hpp>

#include "logs/scenario_from_log.hpp"

namespace sluice::bench {
namespace {

/// Each of these flags stands for the scenario's top-level key of the same name.
class scenario_flags {
public:
    void add(CLI::App& to, const std::string& names, const std::string& type, const std::string& help) {
        std::string key = names.substr(names.find("--") + 2);
        std::ranges::replace(key, '-', '_');
        to.add_option_function<std::string>(
              names,
              [this, key, names](const std::string& value) {
                  give(key, value, names.substr(names.find("--")));
              },
              help)
            ->type_name(type)
            ->take_last();
    }

    void add_common(CLI::App& to) {
        add(to, "--duration", "TIME", "How long to measure each load, as in 4s or 2m [10s; compare: 3s]");
        add(to, "--warmup", "TIME", "Load that comes first, and is not measured [0s; compare: 500ms]");
        add(to, "--timeout", "TIME", "When a request is given up [5s]");
        add(to, "--target", "TIME", "The latency within which a success is goodput [1s]");
        add(to, "--arrivals", "KIND", "even or poisson [even; compare: poisson]");
        add(to, "--seed", "N", "For the arrivals [1]");
        add(to, "--max-connections", "N", "[10000]");
        to.add_flag_callback(
            "--http2", [this] { give("http2", true, "--http2"); }, "Speak HTTP/2, with or without TLS");
    }

    void give(const std::string& key, detail::option_value value, const std::string& flag) {
        entries_.push_back({.key = key, .value = std::move(value), .origin = flag});
    }

    /// `source` is a URL or a file. Flags beat the file, which beats the defaults.
    [[nodiscard]] settings read(const std::string& source, settings given) const {
        if (std::error_code unknown; std::filesystem::is_regular_file(source, unknown) ||
                                     (source.ends_with(".toml") && source.find("://") == std::string::npos)) {
            detail::store_of(given).append(detail::store_of(settings::from_file(source)).entries());
        } else {
            detail::store_of(given).append({{.key = "url", .value = source, .origin = source}});
        }
        detail::store_of(given).append(entries_);
        return given;
    }

private:
    std::vector<detail::option_entry> entries_;
};

void add_run_flags(CLI::App& run, scenario_flags& flags) {
    flags.add(run, "--rate", "N", "Requests in a second");
    flags.add(run, "--url", "URL", "The server, in place of the scenario's");
    flags.add(run, "-X,--method", "NAME", "[GET, or POST with a body]");
    run.add_option_function<std::vector<std::string>>(
           "-H,--header",
           [&flags](const std::vector<std::string>& lines) { flags.give("headers", lines, "--header"); },
           "Repeatable")
        ->type_name("'NAME: VALUE'")
        ->allow_extra_args(false);
    flags.add(run, "--body", "TEXT", "");
    flags.add(run, "--body-file", "FILE", "");
    flags.add(run, "--body-folder", "FOLDER", "Its files are sent in turn");
    run.add_flag_callback(
        "-k,--insecure", [&flags] { flags.give("insecure", true, "--insecure"); }, "Accept any certificate");
    for (const std::string name : {"p50", "p90", "p99"}) {
        flags.add(run, "--max-" + name, "TIME", "Exit with 1 if a route's " + name + " is longer");
    }
    flags.add(run, "--max-failed-percent", "N", "Exit with 1 if more of a route's requests fail");
    flags.add(run, "--min-goodput", "N", "Exit with 1 if a route has less");
}

void add_compare_flags(CLI::App& compare, comparison_request& asked) {
    const std::size_t cpus = threadpool::available_parallelism();
    const std::set<std::size_t> usual_threads{std::max<std::size_t>(cpus / 2, 1), cpus};
    asked.threads.assign(usual_threads.begin(), usual_threads.end());
    compare.add_option("command", asked.command, "After --, what starts your sluice program")->required();
    compare.add_option("--executor", asked.executor, "Whose backend and threads to vary")
        ->capture_default_str();
    compare.add_option("--backends", asked.backends, "Separated by commas")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->capture_default_str();
    compare.add_option("--threads", asked.threads, "Separated by commas")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->capture_default_str()
        ->check(CLI::Range(1, 4096));
    compare.add_option("--vary", asked.varied, "Any other setting, with its values. Repeatable")
        ->type_name("KEY=A,B")
        ->allow_extra_args(false)
        ->check([](const std::string& text) {
            const std::size_t equals = text.find('=');
            return equals == 0 || equals + 1 == 0 || equals + 1 == text.size() ? "expected KEY=VALUE,VALUE"
                                                                               : "";
        });
    compare.add_option("--repeats", asked.repeats)->capture_default_str()->check(CLI::Range(1, 100));
    compare.add_option("--report", asked.report, "The HTML file to write")->capture_default_str();
}

int print_scenario(const std::string& log, const std::string& bodies) {
    std::ifstream file{log};
    if (log != "-" && !file) {
        throw config_error{"cannot read " + log};
    }
    std::cout << scenario_from_log(log == "-" ? std::cin : file, bodies);
    return 0;
}

}  // namespace

std::variant<invocation, int> read_command_line(int argc, const char* const* argv) {
    invocation asked;
    comparison_request comparison;
    scenario_flags flags;
    std::string source;

    CLI::App parser{
        "Loads an HTTP server at a fixed rate, and finds the backend that suits a sluice program.",
        "sluice-bench"};
    parser.require_subcommand(1);
    CLI::App& run = *parser.add_subcommand("run", "Load a server that is running");
    CLI::App& compare = *parser.add_subcommand(
        "compare", "Start a sluice program with each backend or setting, and recommend one");
    run.add_option("source", source, "A URL, or a scenario's .toml file")->required();
    compare.add_option("scenario", source, "A scenario's .toml file")->required()->check(CLI::ExistingFile);
    CLI::App& from_log = *parser.add_subcommand("scenario", "Print a scenario with the mix of an access log");
    std::string bodies;
    from_log.add_option("log", source, "The file, or - for standard input")
        ->required()
        ->check(CLI::ExistingFile | CLI::IsMember({"-"}));
    from_log.add_option("--bodies", bodies, "A folder that has a folder of bodies for each route")
        ->check(CLI::ExistingDirectory);
    run.add_option("--baseline", asked.baseline, "Exit with 1 on a regression from this result of --json")
        ->check(CLI::ExistingFile);
    add_run_flags(run, flags);
    add_compare_flags(compare, comparison);
    for (CLI::App* const each : {&run, &compare}) {
        flags.add_common(*each);
        each->add_flag("--json", asked.json, "Print only JSON on standard output");
    }
    try {
        parser.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return parser.exit(error) == 0 ? 0 : 2;
    }

    if (from_log.parsed()) {
        return print_scenario(source, bodies);
    }
    if (compare.parsed()) {
        if (!comparison.varied.empty() && compare.count("--backends") == 0) {
            comparison.backends = {""};
        }
        if (!comparison.varied.empty() && compare.count("--threads") == 0) {
            comparison.threads = {0};
        }
        asked.compare = std::move(comparison);
        asked.plan = scenario::read(
            flags.read(source, {{"duration", "3s"}, {"warmup", "500ms"}, {"arrivals", "poisson"}}), false);
    } else {
        asked.plan = scenario::read(flags.read(source, {}), true);
    }
    return asked;
}

}  // namespace sluice::bench
