#include <sluice/threadpool/this_thread.hpp>

#ifdef __linux__
#include <array>
#include <cerrno>

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cpu_mask.hpp"
#include "scheduling_attributes.hpp"
#endif

namespace sluice::threadpool::this_thread {

#ifdef __linux__

namespace {

std::error_code error_of(long status) noexcept {
    return status == 0 ? std::error_code{} : std::error_code{errno, std::system_category()};
}

}  // namespace

std::error_code set_nice(int nice) {
    // Whatever POSIX says, Linux keeps a nice value for each thread.
    return error_of(::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), nice));
}

std::error_code wake_without_preempting() {
    const sched_param unused{};
    return error_of(::sched_setscheduler(0, SCHED_BATCH, &unused));
}

std::error_code pin_to(int cpu) {
    detail::cpu_mask mask;
    mask.add(
        static_cast<std::size_t>(cpu));  // a CPU out of range leaves the mask empty, which the kernel refuses
    return error_of(::sched_setaffinity(0, detail::cpu_mask::bytes, mask.native()));
}

std::error_code request_full_speed() {
    // The policy and the nice value are set by the same call, so they are read first.
    detail::scheduling_attributes attributes;
    if (const auto error = error_of(::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0))) {
        return error;
    }
    attributes.flags |= detail::scheduling_attributes::sets_min_utilisation;
    attributes.min_utilisation = detail::scheduling_attributes::full_utilisation;
    return error_of(::syscall(SYS_sched_setattr, 0, &attributes, 0));
}

void set_name(std::string_view name) {
    std::array<char, max_name_size + 1> terminated{};
    name.copy(terminated.data(), max_name_size);
    ::pthread_setname_np(::pthread_self(), terminated.data());
}

#else

std::error_code set_nice(int) {
    return std::make_error_code(std::errc::not_supported);
}

std::error_code wake_without_preempting() {
    return std::make_error_code(std::errc::not_supported);
}

std::error_code pin_to(int) {
    return std::make_error_code(std::errc::not_supported);
}

std::error_code request_full_speed() {
    return std::make_error_code(std::errc::not_supported);
}

void set_name(std::string_view) {}

#endif

}  // namespace sluice::threadpool::this_thread
