#include <random>
#include <thread>

#include "routes.hpp"

namespace reference {
namespace {

struct cached_work {
    std::uint32_t ms = 0;
    std::optional<std::string> key;
    std::optional<std::uint32_t> bytes;
};
BOOST_DESCRIBE_STRUCT(cached_work, (), (ms, key, bytes))

struct cached_run {
    std::uint64_t run;
    std::string user;
    std::string padding;
};
BOOST_DESCRIBE_STRUCT(cached_run, (), (run, user, padding))

cached_run run_once(const cached_work& asked, std::string user) {
    // A counter would repeat itself in each worker process.
    thread_local std::mt19937_64 numbers{std::random_device{}()};
    std::this_thread::sleep_for(std::chrono::milliseconds{asked.ms});
    return {numbers() >> 11U, std::move(user), std::string(asked.bytes.value_or(0), 'x')};
}

}  // namespace

void add_cached_routes(sluice::app& app) {
    using namespace std::chrono_literals;
    const sluice::cache_options briefly{.fresh = 1s, .stale = 1min};
    sluice::routes open = app.group("/cached", {.executor = "default"});
    open.get("/sleep", sluice::cached(briefly, [](const sluice::query<cached_work>& asked) {
                 return run_once(*asked, "");
             }));

    sluice::routes guarded = open.group("", two_users());
    guarded.get("/private", sluice::cached(briefly, [](const sluice::query<cached_work>& asked,
                                                       sluice::attached<sluice::principal> user) {
                    return run_once(*asked, user->name);
                }));
}

}  // namespace reference
