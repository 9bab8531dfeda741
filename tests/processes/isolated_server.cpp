#include "processes/isolated_server.hpp"

#include <csignal>
#include <filesystem>
#include <forward_list>

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <sluice/sluice.hpp>

namespace sluice::testing {

namespace {

struct tenant {
    std::string name;

    [[nodiscard]] std::string to_bytes() const { return name; }
    static tenant from_bytes(std::string_view bytes) { return {std::string{bytes}}; }
};

struct item {
    int n = 0;
};
BOOST_DESCRIBE_STRUCT(item, (), (n))

const route_options in_worker{.executor = "default"};

std::string own_pid() {
    return std::to_string(::getpid());
}

[[noreturn]] void crash() {
    const rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    std::abort();
}

void pass_any_gate(const request& req) {
    if (const auto port = req.query<std::uint16_t>("gate")) {
        remote_gate::pass(*port);
    }
}

std::string held(const request& req) {
    pass_any_gate(req);
    return own_pid();
}

void add_plain_routes(app& served) {
    served.route("GET, POST", "/held", in_worker, held);
    served.route("GET, POST", "/late", {.executor = "default", .deadline = 10s}, held);
    served.post("/abandonable", {.executor = "default", .kill_when_unwanted = true}, held);
    served.post("/stopped", in_worker, [](const request& req, const std::stop_token& stop) {
        pass_any_gate(req);
        wait_for_stop(stop);
        req.stop_reason() == stop_reason::client_gone ? pass_any_gate(req) : crash();
    });
    served.route("GET, POST", "/crash/{how}", in_worker,
                 [](const request& req) { req.param("how") == "exit" ? std::_Exit(3) : crash(); });
    served.get("/grow/{mib}", in_worker, [](const request& req) {
        thread_local std::forward_list<std::string> leaked;
        leaked.emplace_front(req.param<std::size_t>("mib") << 20U, 'x');
        return held(req);
    });
    served.get("/batch", in_worker, batched({.max_size = 8}, [](std::span<query<item>> items) {
                   if (std::ranges::any_of(items, [](const query<item>& each) { return each->n == 13; })) {
                       crash();
                   }
                   std::vector<std::string> results(items.size());
                   std::ranges::transform(items, results.begin(), [&](const query<item>& each) {
                       return fmt::format("{} of {}", each->n, items.size());
                   });
                   return results;
               }));
}

void add_body_routes(app& served) {
    served.post("/mirror", in_worker, [](const request& req) { return req.body(); });
    served.post("/count", in_worker, [](body_stream body) -> task<std::string> {
        std::size_t total = 0;
        while (const auto piece = co_await body.next()) {
            total += piece->size();
        }
        co_return std::to_string(total);
    });
    served.get("/file", in_worker,
               [folder = served.settings().get("test.folder", "")] { return file{folder + "/data.bin"}; });

    // Each piece is the worker's pid, and the last may be a gate or a failure.
    const auto next_line = [](const request& req, std::size_t& left) -> std::optional<std::string> {
        if (left == 1) {
            pass_any_gate(req);
        }
        if (left == 0) {
            return req.query<bool>("fails") ? throw std::runtime_error{"no more lines"} : std::nullopt;
        }
        --left;
        return own_pid() + std::string(line_bytes - own_pid().size(), ' ');
    };
    served.get("/lines/{count}", in_worker,
               [next_line, &made = served.metrics().counter("lines_total", "")](const request& req) {
                   return stream([&, left = req.param<std::size_t>("count")]() mutable {
                       made.add();
                       return next_line(req, left);
                   });
               });
    served.get("/awaited-lines/{count}", in_worker, [next_line](const request& req) {
        return stream(
            [&, left = req.param<std::size_t>("count")]() mutable -> task<std::optional<std::string>> {
                co_await sleep_for(0ms);
                co_return next_line(req, left);
            });
    });
    served.get(
        "/stepped-lines/{count}", in_worker, [next_line, &workers = served.executor()](const request& req) {
            return stream(
                [&, left = req.param<std::size_t>("count")]() mutable -> task<std::optional<std::string>> {
                    co_return co_await workers.run([&] { return next_line(req, left); });
                });
        });
}

void add_app_routes(app& served) {
    executor& workers = served.executor();
    const auto maker = workers.per_worker([folder = served.settings().get("test.folder", "")] {
        if (std::uint16_t port = 0; std::ifstream{folder + "/gate"} >> port) {
            remote_gate::pass(port);
        }
        if (std::filesystem::exists(folder + "/broken")) {
            throw std::runtime_error{"the model is broken"};
        }
        return own_pid();
    });
    served.get("/renew", in_worker, [maker] { maker.renew(); });
    const auto greeting =
        served.follow("live", [](const options& own) { return own.get("greeting", "hello"); });
    served.group("/parts", [](request& req) { req.attach(tenant{"acme"}); })
        .put("/{name}", in_worker,
             [maker, greeting](const request& req, attached<tenant> who, query<item> asked) {
                 return response{fmt::format("{} {} {} {} {} {} {} {}", *greeting.get(), req.param("name"),
                                             asked->n, who->name, req.header("X-Mood").value_or(""),
                                             req.client_address(), req.backend(), *maker == own_pid())}
                     .set_status(status::created)
                     .set_header("X-Body", req.body());
             });
    served.get("/secret", in_worker,
               [secret = served.settings().secret("test.secret", "")] { return secret; });
    served.get("/fork", in_worker, [] {
        if (::fork() == 0) {
            for (;;) {
                ::pause();
            }
        }
        return own_pid();
    });
    served.get("/throw", in_worker, [] { throw std::runtime_error{"secret"}; });
    served.group("/measured", server_timing())
        .get("", in_worker, [&all = served.metrics()](const request& req) {
            const trace_span span{req, "decoding"};
            all.counter("pictures_total", "", {{"kind", "png"}}).add(2);
            all.gauge("level", "").set(7);
            all.gauge("sum", "").add(1);
            all.histogram("sizes", "", {}, {1, 10}).observe(5);
        });
    served.get("/own-step", in_worker,
               [&workers]() -> task<std::string> { co_return co_await workers.run(own_pid); });
    served.get("/light-step", [&workers]() -> task<std::string> { co_return co_await workers.run(own_pid); });
    const cached kept{{.fresh = 1h}, [](path<"n", int>, const upload& sent) {
                          static int runs = 0;
                          return fmt::format("run {} of {}", ++runs, sent.bytes().size());
                      }};
    served.post("/kept/{n}", in_worker, kept);
    served.del("/kept/{n}", in_worker,
               [kept](path<"n", int> n) { *n == 0 ? kept.clear() : kept.remove(*n, {}); });
    served.get("/port", in_worker, [&served] { return std::to_string(served.port()); });
    served.get("/call", in_worker,
               [&other = served.upstream("other", "http://127.0.0.1:1")]() -> task<response> {
                   co_return co_await other.get("/fields");
               });
#if SLUICE_HAS_SQLITE
    served.post("/job", in_worker, background([](const request& req, progress done) {
                    done.report(0.25);
                    return req.query<bool>("crashes") ? (crash(), "") : held(req);
                }));
    served.post("/submit", in_worker,
                [&served](const request& req) { return served.submit({.target = std::string{req.body()}}); });
#endif
}

settings with_processes(overrides changes) {
    settings result = test_settings({{"executors.default.backend", "process"}, {"server.drain_delay_ms", 0}});
#if SLUICE_HAS_SQLITE
    result.set("jobs.store", "memory");
#endif
    for (const auto& [key, value] : changes) {
        result.set(key, value);
    }
    return result;
}

}  // namespace

remote_gate::remote_gate() : listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    const timeval patience{60, 0};
    ::setsockopt(listener_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    REQUIRE(::bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(::listen(listener_.get(), 8) == 0);
    ::getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size);
    port_ = ntohs(address.sin_port);
}

remote_gate::visitor remote_gate::await_visitor() const {
    int accepted = -1;
    while ((accepted = ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)) < 0) {
        REQUIRE(errno == EINTR);
    }
    http_client line = http_client::adopt(accepted);
    const pid_t pid = std::stoi(line.read_bytes(16));
    return {std::move(line), pid};
}

void remote_gate::pass(std::uint16_t port) {
    http_client line{port};
    line.send(fmt::format("{:16}", ::getpid()));
    line.read_to_end();
}

isolated_server::isolated_server(overrides changes, clock_kind kind)
    : test_server{std::in_place, with_processes(changes), kind} {
    use(request_id());
    on_problem([](const problem& error, const request&) {
        return response{fmt::format("page of {}: {} errors", own_pid(), error.errors().size())};
    });
    add_plain_routes(*this);
    add_body_routes(*this);
    add_app_routes(*this);
    serve_health();
}

pid_t isolated_server::worker() {
    const http_response answer = fetch("/held");
    REQUIRE(answer.status == 200);
    return std::stoi(answer.body);
}

double isolated_server::restarts(const std::string& cause) {
    return metric(
        fmt::format(R"(sluice_executor_process_restarts_total{{cause="{}",executor="default"}})", cause));
}

void isolated_server::reload_with(overrides changes) {
    sluice::settings changed = settings();
    for (const auto& [key, value] : changes) {
        changed.set(key, value);
    }
    reload(changed);
}

bool has_ended(pid_t process) {
    return ::kill(process, 0) != 0;
}

}  // namespace sluice::testing
