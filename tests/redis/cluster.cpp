#include "cluster.hpp"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include <fmt/format.h>
#include <hiredis/hiredis.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice/async/tcp.hpp>

#include "redis/script.hpp"

namespace sluice::testing {
namespace {

std::string text_of(const redisReply& reply) {
    std::string text = reply.str ? std::string{reply.str, reply.len} : "";
    for (const redisReply* const item : std::span{reply.element, reply.elements}) {
        text += text_of(*item) + "\n";
    }
    return reply.type == REDIS_REPLY_INTEGER ? std::to_string(reply.integer) : text;
}

struct local_secret {};

void add_cluster_routes(app& served, std::uint16_t redis_port) {
    routes heavy = served.group("", {.executor = "default"});
    const auto held = [redis_port](const request& req, const std::stop_token& stop) {
        const std::string name = req.param("name");
        ask_redis(redis_port, {"RPUSH", "begun:" + name, std::to_string(::getpid())});
        wait_until([&] {
            return stop.stop_requested() || ask_redis(redis_port, {"EXISTS", "open:" + name}) == "1";
        });
        if (stop.stop_requested()) {
            ask_redis(redis_port, {"RPUSH", "stopped:" + name,
                                   req.stop_reason() == stop_reason::deadline ? "deadline" : "other"});
        }
        return name;
    };
    heavy.route("GET, POST", "/held/{name}", held);
    heavy.post("/safe/{name}", {.idempotent = true}, held);
    heavy.get("/urgent/{name}", {.priority = priority::high}, held);
    heavy.get("/hurried/{name}", {.deadline = 500ms}, held);
    heavy.get("/where", [](const request& req) { return std::string{req.backend()}; });
    const auto process = served.executor().per_worker([] { return ::getpid(); });
    heavy.get("/together/{name}",
              batched({.max_size = 2, .linger = 1h}, [process](std::span<path<"name">> items) {
                  return std::vector(items.size(),
                                     std::to_string(items.size()) + " in " + std::to_string(*process));
              }));
    const cached kept{{.fresh = 1h}, [](const request& req) { return req.param("name"); }, held};
    heavy.get("/kept/{name}", kept);
    heavy.del("/kept", [kept]() -> std::string {
        try {
            kept.clear();
            return "cleared";
        } catch (const std::logic_error& refusal) {
            return refusal.what();
        }
    });
    heavy.get("/fatal", [] { ::raise(SIGKILL); });
    heavy.get("/large/{size}", [](path<"size", std::size_t> size) { return std::string(*size, 'x'); });
    heavy.get("/streamed", []() -> response { return stream([] { return std::optional<std::string>{}; }); });
    heavy.group("/secret", [](request& req) { req.attach(local_secret{}); }).get("", [](const request& req) {
        return req.find<local_secret>() ? "found" : "missing";
    });
    heavy.group("/mirror", request_id(), traceparent(), bearer_auth({.tokens = {{"ada", "token"}}}))
        .put("/{rest...}",
             [](const request& req, attached<principal> who, attached<trace_context> trace,
                attached<correlation_id> id) -> task<response> {
                 co_await sleep_for(0s);
                 co_return response{req.body(), media::binary}
                     .set_status(status::created)
                     .add_header("Seen", req.param("rest") + " " + req.query("q").value_or("") + " " +
                                             std::string{req.header("X-In").value_or("")})
                     .add_header("Seen", who->name + " " + trace->trace_id + " " + id->text + " " +
                                             req.client_address());
             });
}

// These two are skipped unless they are asked for by name.
TEST_CASE("be a worker" * doctest::skip()) {
    const std::array arguments{"worker", "--worker"};
    app worker{settings::from_command_line(arguments.size(), arguments.data())};
    add_cluster_routes(worker, worker.settings().get("test.redis_port", std::uint16_t{0}));
    CHECK(worker.run() == 0);
}

TEST_CASE("be a front" * doctest::skip()) {
    const char* const name = "front";
    test_server front{std::in_place, settings::from_command_line(1, &name, test_settings())};
    add_cluster_routes(front, front.settings().get("test.redis_port", std::uint16_t{0}));
    http_client running = front.begin("/held/orphan");
    wait_until([&] { return front.executor().running() == 1; });
    const http_client queued = front.begin("/where");
    running.read();
}

}  // namespace

std::string ask_redis(std::uint16_t port, std::vector<std::string> command) {
    const std::unique_ptr<redisContext, void (*)(redisContext*)> context{redisConnect("127.0.0.1", port),
                                                                         redisFree};
    std::vector<const char*> starts(command.size());
    std::vector<std::size_t> sizes(command.size());
    std::ranges::transform(command, starts.begin(), &std::string::c_str);
    std::ranges::transform(command, sizes.begin(), &std::string::size);
    const std::unique_ptr<void, void (*)(void*)> reply{
        context->err != 0
            ? nullptr
            : redisCommandArgv(context.get(), static_cast<int>(command.size()), starts.data(), sizes.data()),
        freeReplyObject};
    return reply ? text_of(*static_cast<redisReply*>(reply.get())) : "";
}

void cluster::start_redis() {
    server.emplace(std::vector<std::string>{SLUICE_REDIS_SERVER, "--bind", "127.0.0.1", "--port",
                                            std::to_string(port), "--save", ""});
    wait_until([this] { return redis({"PING"}) == "PONG"; });
}

std::vector<std::string> cluster::own_command(const std::string& role,
                                              const std::vector<std::string>& settings) const {
    std::vector<std::string> command{"env", "SLUICE_TEST__REDIS_PORT=" + std::to_string(port)};
    std::vector<std::string> all{"BACKEND=redis", "THREADS=1", "URL=" + url(),
                                 "LEASE_MS=" + std::to_string(test_lease.count())};
    all.insert(all.end(), settings.begin(), settings.end());
    for (const std::string& each : all) {
        command.push_back("SLUICE_EXECUTORS__DEFAULT__" + each);
    }
    command.insert(command.end(),
                   {std::filesystem::read_symlink("/proc/self/exe"), "--no-skip", "--test-case=" + role});
    return command;
}

child_process& cluster::add_worker(const std::vector<std::string>& settings) {
    const auto everyone = [this] {
        return redis({"EVAL",
                      "local all = {} for _, key in ipairs(redis.call('KEYS', '*:workers')) do "
                      "all[#all + 1] = redis.call('HKEYS', key) end return all",
                      "0"});
    };
    const std::string before = everyone();
    child_process& started = workers.emplace_back(own_command("be a worker", settings));
    wait_until([&] {
        std::istringstream names{everyone()};
        for (std::string name; std::getline(names, name);) {
            if (before.find(name) == std::string::npos) {
                return true;
            }
        }
        return false;
    });
    return started;
}

std::unique_ptr<test_server> cluster::make_front(overrides changes) const {
    settings given = test_settings({{"executors.default.backend", "redis"},
                                    {"executors.default.url", url()},
                                    {"executors.default.lease_ms", test_lease.count()}});
    for (const auto& [key, value] : changes) {
        given.set(key, value);
    }
    auto front = std::make_unique<test_server>(std::in_place, std::move(given));
    add_cluster_routes(*front, port);
    return front;
}

child_process& cluster::await_begin(const std::string& name) {
    std::string pid;
    wait_until([&] { return !(pid = redis({"LPOP", "begun:" + name})).empty(); });
    const auto found = std::ranges::find(workers, std::stoi(pid), &child_process::pid);
    REQUIRE(found != workers.end());
    return *found;
}

std::string cluster::await_stop(const std::string& name) const {
    std::string reason;
    wait_until([&] { return !(reason = redis({"LPOP", "stopped:" + name})).empty(); });
    return reason;
}

void cluster::await_entries(int count) const {
    wait_until([&] {
        return redis({"EVAL",
                      "local count = redis.call('ZCARD', ARGV[1] .. 'order:2') "
                      "for _, key in ipairs(redis.call('KEYS', ARGV[1] .. 'running:*')) do "
                      "count = count + redis.call('SCARD', key) end return count",
                      "0", key("")}) == std::to_string(count);
    });
}

std::unique_ptr<detail::redis::session> cluster::play(const std::string& process) const {
    return detail::redis::open_session({.server = {.port = port}, .base = key("")}, 1h, process,
                                       detail::redis::queue_script);
}

std::vector<std::string> run_operation(detail::redis::session& caller, std::string_view operation,
                                       const std::vector<std::string>& arguments) {
    caller.queue(operation, {arguments.begin(), arguments.end()});
    const detail::redis::call_reply reply = caller.exchange().at(0);
    REQUIRE_MESSAGE(reply.is_done(), reply.error);
    return reply.words;
}

std::vector<std::string> submission(const played_job& job) {
    return {"0",
            fmt::format("{:0{}x}", job.number, detail::redis::job_number_digits),
            "2",
            job.flow,
            "bytes",
            "2",
            job.time_left_ms,
            job.flow,
            std::to_string(job.cost_ms),
            std::to_string(job.weight),
            "",
            "1"};
}

}  // namespace sluice::testing
