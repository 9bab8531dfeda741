#include "transport/transport_choice.hpp"

#include <system_error>

#include <fmt/format.h>

#include <sluice/settings/options.hpp>
#include <sluice/threadpool/detail/start_thread.hpp>

#ifdef SLUICE_WITH_LIBURING
#include "transport/uring_transport.hpp"
#endif

namespace sluice::detail {
namespace {

std::string explain_refusal(const std::system_error& refusal) {
    switch (refusal.code().value()) {
        case EPERM:
        case EACCES:
            return fmt::format(
                "it is forbidden, by a seccomp profile such as Docker's default one, or by the sysctl "
                "kernel.io_uring_disabled ({})",
                refusal.what());
        case ENOSYS:
        case EINVAL:
            return fmt::format("it needs Linux 6.1 or newer, and no seccomp profile that hides it ({})",
                               refusal.what());
        case ENOMEM:
            return fmt::format("it needs more locked memory; raise `ulimit -l` ({})", refusal.what());
        default:
            return refusal.what();
    }
}

}  // namespace

std::vector<std::string> transport_names() {
#ifdef __linux__
    return {"auto", "io_uring", "epoll", "asio"};
#else
    return {"auto", "asio"};
#endif
}

std::string_view objection_to_io_uring([[maybe_unused]] std::size_t io_threads) noexcept {
#ifdef SLUICE_WITH_LIBURING
    return io_threads == 0 ? "it needs I/O threads of sluice's own, and server.io_threads is 0" : "";
#else
    return "sluice was built without it; configure it with -DSLUICE_WITH_LIBURING=ON";
#endif
}

transport_choice::transport_choice(std::string name, std::size_t io_threads) : name_{std::move(name)} {
    if (name_ != "auto" && name_ != "io_uring") {
        return;
    }
    objection_ = objection_to_io_uring(io_threads);
    if (objection_.empty()) {
        // Closing a ring interrupts a system call of the thread that made it, which must not be the
        // program's.
        threadpool::detail::start_thread("sluice-rings", [this, io_threads] {
            try {
                make_rings(io_threads);
            } catch (const std::system_error& refusal) {
                objection_ = explain_refusal(refusal);
            } catch (const std::bad_alloc&) {
                objection_ = "there is no memory for its buffers";
            }
        }).join();
    }
    if (objection_.empty()) {
        name_ = "io_uring";
    } else if (name_ == "io_uring") {
        throw config_error{fmt::format(
            R"(server.transport: io_uring cannot be used: {}. With "auto", sluice uses epoll instead)",
            objection_)};
    } else {
        with_rings_.clear();
        name_ = transport_names().size() > 2 ? "epoll" : "asio";
    }
}

void transport_choice::make_rings([[maybe_unused]] std::size_t count) {
#ifdef SLUICE_WITH_LIBURING
    while (with_rings_.size() < count) {
        with_rings_.emplace_back([made = std::make_unique<ring>()](async::io_context& context) mutable {
            return std::make_unique<uring_transport>(context, std::move(made));
        });
    }
#endif
}

std::unique_ptr<transport> transport_choice::make(async::io_context& context) {
    if (with_rings_.empty()) {
        return std::make_unique<transport>(
            context, name_ == "asio" ? make_asio_poller(context) : make_poller(context));
    }
    const maker next = std::move(with_rings_.back());
    with_rings_.pop_back();
    return next(context);
}

std::string transport_choice::describe() const {
    return objection_.empty() ? name_
                              : fmt::format("{}, because io_uring cannot be used: {}", name_, objection_);
}

}  // namespace sluice::detail
