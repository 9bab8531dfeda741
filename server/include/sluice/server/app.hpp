#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <sluice/async/logger.hpp>
#include <sluice/executor/backend_registry.hpp>
#include <sluice/server/routes.hpp>
#include <sluice/server/settings.hpp>

namespace sluice {

namespace async {
class manual_clock;
}

namespace detail {
class lifecycle;
}

struct app_options {
    /// Takes every record, in place of a logger of the app's own that writes to stderr.
    std::shared_ptr<spdlog::logger> log{};
    /// Drives every timeout, for tests. It must outlive the app.
    async::manual_clock* clock = nullptr;
};

/// One HTTP server: its settings, routes, executors and threads. Any number can share a process.
/// Set it up from one thread, then call `run()` or `start()`, once. It has no threads before that.
class app : public routes {
public:
    explicit app(sluice::settings settings = {}, app_options options = {});
    /// Stops and waits. Must not be called from one of the app's handlers.
    ~app();
    app(const app&) = delete;
    app& operator=(const app&) = delete;

    /// Read your own section here, before starting: a key that nobody has read by then is a mistake.
    [[nodiscard]] const sluice::settings& settings() const noexcept;
    /// Add your own backends here, before starting.
    [[nodiscard]] backend_registry& backends() noexcept;
    [[nodiscard]] const async::logger& log() const noexcept;

    /// Has `hook` called once the app accepts connections, on the thread that starts it.
    void on_start(async::unique_function<void()> hook);

    /// Does what the command line asked, by default to serve until SIGINT, SIGTERM or `stop()`.
    /// Returns the exit status: 0, or with the reason on stderr, 2 for a mistake in the settings
    /// and 1 for a failure to start.
    int run();

    /// Serves on the app's own threads, and returns once it accepts connections. Handles no signals.
    /// Throws `config_error` or, for a port in use and the like, `std::system_error`. Safe from any thread.
    void start();
    /// Begins an orderly stop, and returns at once. Safe from any thread and at any time.
    void stop() noexcept;
    /// Blocks until a started app has stopped. Safe from any thread but the app's own.
    void wait();

    /// The port that it listens on, once started; the way to learn what port 0 became.
    [[nodiscard]] std::uint16_t port() const noexcept;
    /// As in "http://127.0.0.1:8080", once started.
    [[nodiscard]] std::string url() const;

private:
    std::shared_ptr<detail::lifecycle> life_;
};

}  // namespace sluice
