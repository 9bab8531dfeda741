#include <random>
#include <thread>

#include <fmt/format.h>

#include "caching_server.hpp"

namespace sluice::testing {
namespace {

constexpr std::size_t key_count = 4;

struct record {
    std::size_t key;
    std::string token;
    int version;
    std::string padding;
};
BOOST_DESCRIBE_STRUCT(record, (), (key, token, version, padding))

/// Data whose changes are followed by removals. An answer tells all that it was made from.
class versioned_data {
public:
    explicit versioned_data(const cache_options& options)
        : read_{options, [](const request&) { return ""; }, reader{this}} {
        const auto level = [](const request& req) {
            return static_cast<priority>(req.query<int>("level").value_or(2));
        };
        server_.get("/data/{key}", {.executor = "default", .priority = level}, read_);
        server_.put("/data/{key}", on_worker, [this](path<"key", std::size_t> key) { change(*key, false); });
        server_.start();
    }

    /// Gives how many answers it has checked.
    int act_as_client(std::uint32_t seed) {
        std::mt19937 random{seed};
        int checked = 0;
        for (int step = 0; step < 250; ++step) {
            const std::size_t key = random() % key_count;
            const std::string token = fmt::format("Bearer {}", random() % 3);
            const std::string target = fmt::format("/data/{}?level={}", key, random() % 5);
            const auto action = random() % 20;
            const int required = removed_before_[key];
            http_client client{server_.port()};
            if (action < 2) {
                change(key, action == 0);
                continue;
            }
            client.send(request_text(action == 2 ? "PUT" : "GET", target,
                                     "Authorization: " + token + "\r\n" + (action == 3 ? within_ms(1) : "")));
            if (action > 15) {
                std::this_thread::yield();
                action > 17 ? client.reset() : client.half_close();
            } else if (const http_response answer = client.read(); answer.status == 200) {
                const auto got = from_json<record>(answer.body);
                faults += got.key != key || got.token != token || got.version < required ? 1 : 0;
                ++checked;
            }
        }
        return checked;
    }

    [[nodiscard]] double results(const char* result) {
        return server_.metric(
            fmt::format(R"(sluice_cache_requests_total{{result="{}",route="/data/{{key}}"}})", result));
    }

    std::atomic<int> faults{0};

private:
    struct reader {
        task<record> operator()(const request& req, path<"key", std::size_t> key) const {
            record made{*key, std::string{req.header("Authorization").value_or("")}, data->versions_[*key],
                        std::string(*key * 2000, 'x')};
            co_await sleep_for(std::chrono::microseconds{made.version % 3 * 500});
            if (++data->runs_ % 7 == 0) {
                throw problem{status::bad_gateway};
            }
            co_return made;
        }
        versioned_data* data;
    };

    void change(std::size_t key, bool clears_all) {
        const int version = ++versions_[key];
        clears_all ? read_.clear() : read_.remove("", key);
        for (int seen = removed_before_[key];
             seen < version && !removed_before_[key].compare_exchange_weak(seen, version);) {
        }
    }

    std::array<std::atomic<int>, key_count> versions_{};
    std::array<std::atomic<int>, key_count> removed_before_{};
    std::atomic<int> runs_{0};
    cached<reader, const char* (*)(const request&)> read_;
    test_server server_{
        {"server.io_threads", 3}, {"executors.default.max_queue", 3}, {"limits.total_cache_bytes", 30'000}};
};

TEST_CASE("nobody gets an answer for other arguments or another caller, or from before a removal") {
    std::atomic<std::uint32_t> seed{0};
    for (const cache_options& options :
         {cache_options{.fresh = 1h}, {.fresh = 3ms, .stale = 1h, .renew = true}, {}}) {
        versioned_data data{options};
        std::atomic<int> checked{0};
        from_threads(8, [&] { checked += data.act_as_client(++seed); });
        CHECK(data.faults == 0);
        CHECK(checked > 200);
        CHECK(data.results("hit") + data.results("shared") + data.results("stale") > 0);
    }
}

}  // namespace
}  // namespace sluice::testing
