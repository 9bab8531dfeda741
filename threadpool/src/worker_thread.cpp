#include "worker_thread.hpp"

#include <stdexcept>
#include <system_error>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include <sluice/threadpool/detail/start_thread.hpp>

#include "warning.hpp"

namespace sluice::threadpool::detail {
namespace {

thread_local const worker_setup* setup_of_this_thread = nullptr;

std::string worker_name(const std::string& prefix, std::size_t index) {
    const std::string suffix = fmt::format("-{}", index);
    return prefix.substr(0, this_thread::max_name_size - suffix.size()) + suffix;
}

void pin_worker(const worker_setup& setup, std::size_t index) noexcept {
    if (setup.cpus.empty()) {
        return;
    }
    try {
        const int cpu = setup.cpus[index % setup.cpus.size()];
        if (const auto error = this_thread::pin_to(cpu); error && error != std::errc::not_supported) {
            throw std::system_error{error, fmt::format("worker {} on CPU {}", index, cpu)};
        }
    } catch (...) {
        warn_of_exception(setup.log, "a worker could not be pinned, and runs on the CPUs that it inherited");
    }
}

void call_start_hook(const worker_setup& setup, std::size_t index) noexcept {
    if (!setup.on_start) {
        return;
    }
    try {
        setup.on_start(index);
    } catch (...) {
        warn_of_exception(setup.log, "on_worker_start threw");
    }
}

}  // namespace

std::thread start_worker(const worker_setup& setup, std::size_t index, async::unique_function<void()> work) {
    return start_thread(worker_name(setup.name_prefix, index), [&setup, index, work = std::move(work)] {
        setup_of_this_thread = &setup;

        pin_worker(setup, index);
        if (setup.full_speed) {
            std::ignore = this_thread::request_full_speed();  // best effort
        }
        call_start_hook(setup, index);
        work();
    });
}

void forbid_waiting_on_worker(const worker_setup& setup) {
    if (setup_of_this_thread == &setup) {
        throw std::logic_error{"a worker cannot wait for its own pool to be idle; wait on another thread"};
    }
}

}  // namespace sluice::threadpool::detail
