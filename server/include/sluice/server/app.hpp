#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <sluice/async/logger.hpp>
#include <sluice/executor/backend_registry.hpp>
#include <sluice/executor/executor.hpp>
#include <sluice/metrics/metrics.hpp>
#include <sluice/server/background.hpp>
#include <sluice/server/live.hpp>
#include <sluice/server/openapi.hpp>
#include <sluice/server/routing/routes.hpp>
#include <sluice/server/settings.hpp>

namespace boost::asio {
class io_context;
}

namespace sluice {

namespace async {
class manual_clock;
}

struct snapshot;
class upstream;

namespace detail {
struct app_services;
class lifecycle;

/// Reads a section of fresh settings, and gives what puts the result into effect.
using section_reader = async::unique_function<async::unique_function<void()>(const options& section)>;
}  // namespace detail

struct app_options {
    /// Receives every log record. By default, the app makes a logger that writes to stderr.
    std::shared_ptr<spdlog::logger> log{};
    /// Drives every timeout, for tests. It must outlive the app.
    async::manual_clock* clock = nullptr;
    /// An Asio context to serve on, instead of I/O threads. One thread must run it, and it does not run out
    /// of work until the app has stopped. Start and destroy the app on that thread, or while nobody runs the
    /// context. The context must outlive the app.
    boost::asio::io_context* asio = nullptr;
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

    /// The settings that the app started with. Read your own section before starting: a key that is still
    /// unread then is a configuration error.
    [[nodiscard]] const sluice::settings& settings() const noexcept;
    /// Calls `read(section)` now, and again for each reload, on the thread that reloads. Its result replaces
    /// the value only if the whole reload succeeds. Call this before starting.
    template <class Read>
    [[nodiscard]] auto follow(const std::string& section, Read read) {
        using value = std::decay_t<decltype(read(std::declval<const options&>()))>;
        live<value> current;
        add_follower(section, [current, read = std::move(read)](const options& fresh) {
            return [current, next = std::make_shared<const value>(read(fresh))] { current.set(next); };
        });
        return current;
    }

    /// Add your own backends here, before starting.
    [[nodiscard]] backend_registry& backends() noexcept;
    [[nodiscard]] const async::logger& log() const noexcept;
    /// Add your own metrics here, at any time.
    [[nodiscard]] sluice::metrics& metrics() noexcept;

    /// For awaiting steps. Naming an executor that the settings do not define is a configuration error.
    [[nodiscard]] sluice::executor& executor(const std::string& name = "default");
    /// For calling the service of `[upstreams.NAME]`. Without a `default_url`, that section must give a
    /// `url`. Name each upstream before starting.
    [[nodiscard]] sluice::upstream& upstream(const std::string& name, std::string_view default_url = {});

    /// When a handler or middleware throws an `Exception`, `answer(exception)` makes the response. If several
    /// match, the first one added is used. Call this before starting.
    template <class Exception, class Answer>
    void on_exception(Answer answer) {
        add_catcher([answer = std::move(answer)](const request& req) -> response {
            try {
                throw;
            } catch (const Exception& caught) {
                return result<std::decay_t<decltype(answer(caught))>>::to_response(answer(caught), req);
            }
        });
    }

    /// Sets the error page: `page` makes the response for every `problem`, the framework's too. The original
    /// header fields are kept, and so is the original status if the page's is 200. For a malformed request,
    /// `request` may be partly empty. `page` runs on the I/O threads. Call this before starting.
    /// It can return any result, and the OpenAPI document shows the body of a typed one for all errors.
    template <class Page>
    void on_problem(Page page) {
        using made = result<std::decay_t<std::invoke_result_t<Page&, const problem&, const request&>>>;
        set_error_page(
            [page = std::move(page)](const problem& error, const request& req) mutable {
                return made::to_response(page(error, req), req);
            },
            detail::describe_if_able<made>);
    }

    /// Adds `GET /healthz`, and `GET /readyz`, which answers 503 once the app is stopping, and while an
    /// executor's worker processes cannot start.
    void serve_health(const route_options& options = {});
    /// Has `/readyz` call `check`, and answer 503 if that gives false, throws, or takes over five seconds. It
    /// runs on a thread of its own, and may block. Call this before starting.
    void ready_when(std::string name, async::unique_function<bool()> check);
    /// Adds `GET /metrics`, in the Prometheus text format.
    void serve_metrics(const route_options& options = {});
    /// Adds a page at `/_sluice/` that shows why the service is slow, and its data at `/_sluice/state`. They
    /// need `server.dashboard_token`, or else the random token in the link that is logged.
    void serve_dashboard();
    /// The same, but they answer whoever `authentication` lets through.
    void serve_dashboard(middleware authentication);
    /// The dashboard's data. Throws `std::logic_error` without `serve_dashboard`. Safe from any thread, but
    /// it reads files and waits for locks, so a route that calls it should be heavy.
    [[nodiscard]] sluice::snapshot snapshot() const;
    /// Adds `GET /openapi.json`, which describes every route that is not hidden, including those added later.
    void serve_openapi(const openapi_options& about = {}, route_options options = {});

    /// Runs `job` on that executor once in each interval, from the app's start until it begins to stop. `job`
    /// may take a `std::stop_token`, and its exceptions are logged. Runs never overlap: one that falls due
    /// during another is skipped. Call this before starting.
    template <class Job>
    void every(std::chrono::milliseconds interval, const std::string& executor, Job job) {
        add_periodic(interval, executor, [job = std::move(job)](const std::stop_token& stop) mutable {
            detail::call_step(stop, job);
        });
    }

    /// Stores a job for a background route, without its middleware, and gives the job's path. Throws the
    /// `problem` that a client would have got. Safe from any thread once the app has started, but it waits
    /// for the store, so a route that calls it should be heavy.
    std::string submit(const job_request& job);
    /// Submits the job at each time that a cron expression names, such as "0 3 * * *". `zone` is as in
    /// "Europe/Berlin", and UTC by default. Each run is stored once, however many processes share the store,
    /// and those that were missed are made up by one. Throws `config_error`. Call this before starting.
    void schedule(std::string_view expression, job_request job, std::string_view zone = {});

    // These four see everybody's jobs, and are called as `submit` is. `job` is an id, or a job's path.
    [[nodiscard]] job_page list_jobs(const job_filter& filter = {});
    [[nodiscard]] std::optional<job_info> find_job(std::string_view job);
    /// Queues a job that has failed again. False for any other.
    bool retry_job(std::string_view job);
    /// Cancels the job unless it has ended, and removes it with its result. False if there is none.
    bool remove_job(std::string_view job);

    /// Calls `hook` once the settings have passed their check, before any request: the place to open a
    /// database. `--check-config` and `--print-config` do not call it; a worker process and `test_client` do.
    /// What it throws fails the start. Call this before starting.
    void before_start(async::unique_function<void()> hook);
    /// Calls `hook` once the app accepts connections, on the thread that starts the app. A worker process
    /// calls no hooks. Call this before starting.
    void on_start(async::unique_function<void()> hook);

    /// Does what the command line asked: by default, serves until SIGINT, SIGTERM or `stop()`. SIGHUP
    /// reloads. Returns the exit status: 0 on success, 2 for an error in the settings, or 1 for a failure to
    /// start. The reason for a failure goes to stderr. In a worker of the `process` backend, neither this nor
    /// `start` returns.
    int run();

    /// Serves on the app's own threads, and returns once it accepts connections. Handles no signals.
    /// Throws `config_error` or, for a port in use and the like, `std::system_error`. Safe from any thread.
    void start();
    /// Begins a graceful shutdown, and returns at once. Safe from any thread and at any time.
    void stop() noexcept;
    /// Blocks until a started app has stopped. Safe from any thread but the app's own. On the thread that
    /// started or last polled the app, it also does the work of `poll()` while it waits, unless `asio` was
    /// given.
    void wait();

    /// For a frame loop: runs the jobs queued for the executor `main` and, with `server.io_threads = 0`, all
    /// I/O. Never blocks. Returns true while the app is serving or draining. For one thread at a time.
    bool poll();

    /// Applies the executors' and upstreams' settings, the certificates, `log.level` and the sections that
    /// are followed, while serving, and loses no request. Changes to other keys are logged as needing a
    /// restart. Throws as `start` does, having changed nothing, unless it is a renewal of worker state that
    /// fails. Safe from any thread, but it reads files and starts threads, so a route that calls it should be
    /// heavy.
    void reload(const sluice::settings& changed);
    /// The same, with settings from the same sources as the current ones. The settings file is read again.
    void reload();

    /// The port of `[server]` or of `[listeners.NAME]`, once started; the way to learn what port 0 became.
    [[nodiscard]] std::uint16_t port(std::string_view listener = {}) const;
    /// As in "http://127.0.0.1:8080" or "http://unix:/run/app.sock", once started.
    [[nodiscard]] std::string url(std::string_view listener = {}) const;

private:
    friend class test_client;
    friend class upstream;

    void add_follower(const std::string& section, detail::section_reader read);
    void set_error_page(async::unique_function<response(const problem&, const request&)> page,
                        void (*describe)(route_description&));
    void add_catcher(async::unique_function<response(const request&)> catcher);
    void add_periodic(std::chrono::milliseconds interval, const std::string& executor, detail::step_body job);

    std::shared_ptr<detail::app_services> services_;
    std::shared_ptr<detail::lifecycle> life_;
};

}  // namespace sluice
