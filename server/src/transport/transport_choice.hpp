#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "transport/transport.hpp"

namespace sluice::detail {

/// The values of `server.transport` on this system.
[[nodiscard]] std::vector<std::string> transport_names();
/// Empty if nothing but the kernel can stand in the way of io_uring.
[[nodiscard]] std::string_view objection_to_io_uring(std::size_t io_threads) noexcept;

/// Turns `server.transport` into one kind of transport for all I/O threads.
class transport_choice {
public:
    /// Throws `config_error` if io_uring was asked for by name, and the kernel refuses it.
    transport_choice(std::string name, std::size_t io_threads);

    /// Call it once for each thread.
    [[nodiscard]] std::unique_ptr<transport> make(async::io_context& context);
    /// For the log: the transport's name, and why that is not io_uring.
    [[nodiscard]] std::string describe() const;

private:
    using maker = async::unique_function<std::unique_ptr<transport>(async::io_context&)>;

    void make_rings(std::size_t count);

    std::string name_;
    std::string objection_;
    std::vector<maker> with_rings_;
};

}  // namespace sluice::detail
