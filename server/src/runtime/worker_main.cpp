#include "runtime/worker_main.hpp"

#include <cstdio>
#include <cstdlib>

#include <sluice/async/detail/deliver.hpp>

#include "dispatch/processes/job_server.hpp"
#include "plumbing/loop_thread.hpp"
#include "runtime/app_services.hpp"
#include "runtime/forwarded_calls.hpp"
#include "runtime/settings/inherited.hpp"

namespace sluice::detail {

namespace {

constinit std::atomic<std::size_t> apps_so_far{0};

/// The program's own objects stay as they are: their destructors are meant for the server.
[[noreturn]] void leave_process(int status) noexcept {
    std::fflush(nullptr);
    std::_Exit(status);
}

[[noreturn]] void fail_to_start(server_rpc_client& line) noexcept {
    try {
        line.report_failure(async::detail::describe(std::current_exception()));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the server has gone
    }
    leave_process(EXIT_FAILURE);
}

[[noreturn]] void work_for_server(app_services& app, const worker_config& told) noexcept {
    worker_ends ends = take_own_ends();
    server_rpc_client line{std::move(ends.questions)};
    const auto take_settings = [&app](std::string_view packed) {
        try {
            app.config.follow_server(unpack_settings(packed));
        } catch (const std::exception& mistake) {
            app.served.log.error(std::string{"a worker process keeps its earlier settings: "} +
                                 mistake.what());
        }
    };
    job_server jobs{app.served, app.main_loop, std::move(ends.jobs), *ends.signals, take_settings};
    const auto work = [&] {
        try {
            app.executors.work_for(std::string{told.executor}, [&](executor& own) {
                jobs.serve(own, [&] {
                    line.report_ready();
                    app.server_rpc = &line;
                });
            });
        } catch (...) {
            app.server_rpc ? std::terminate() : fail_to_start(line);
        }
        app.main_loop.post([&app] { app.main_loop.stop(); });
    };
    try {
        app.prepare();
        if (!told.reloaded_settings.empty()) {
            app.config.follow_server(unpack_settings(told.reloaded_settings));
        }
        app.config.start_executors();
        async::detail::supervise(jobs.follow_orders(std::move(ends.orders)), [](const std::exception_ptr&) {
            std::_Exit(EXIT_FAILURE);
        }).start(app.main_loop.get_scheduler());
        std::thread worker = threadpool::detail::start_thread("sluice-worker", work);
        run_until_stopped(app.main_loop);
        worker.join();  // That destroys its state.
    } catch (...) {
        fail_to_start(line);
    }
    leave_process(EXIT_SUCCESS);
}

}  // namespace

std::size_t next_app_number() noexcept {
    return apps_so_far++;
}

bool divert_if_worker(app_services& app, bool would_block) {
    const worker_config* const told = own_worker_config();
    if (told && told->app == app.number) {
        work_for_server(app, *told);
    }
    while (told && would_block && told->app < apps_so_far) {
        ::pause();
    }
    return told != nullptr;
}

}  // namespace sluice::detail
