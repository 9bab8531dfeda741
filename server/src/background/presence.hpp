#pragma once

#include <cstdint>
#include <string>

#include <sluice/io/detail/descriptor.hpp>

namespace sluice::detail::jobs {

/// Shows which of the processes that share a store are alive. Each locks one byte of a file, and the kernel
/// unlocks it when the process dies. Unlike a lease, that takes no time, and cannot mistake a slow process
/// for a dead one. Everything throws `store_error`.
class presence {
public:
    explicit presence(const std::string& path);

    /// Above zero, and different for each object.
    [[nodiscard]] std::int64_t own_number() const noexcept { return number_; }
    [[nodiscard]] bool is_alive(std::int64_t process) const;
    [[nodiscard]] bool is_alone() const;

private:
    [[nodiscard]] bool is_locked_by_another(std::int64_t start, std::int64_t length) const;

    descriptor file_;
    std::int64_t number_;
};

}  // namespace sluice::detail::jobs
