#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <sluice/async/detail/thread_role.hpp>
#include <sluice/async/detail/wakeup.hpp>
#include <sluice/async/unique_function.hpp>
#include <sluice/server/http/response.hpp>

namespace sluice::detail {

/// A body that many responses have without a copy, and its compressed forms. For the I/O threads.
struct shared_body : shared_text {
    struct encoding {
        enum class state : std::uint8_t { absent, in_progress, done };

        const void* coding;
        int level;
        state progress = state::absent;
        /// Null if it is no shorter.
        std::shared_ptr<const shared_body> body{};
        std::vector<std::shared_ptr<async::detail::wakeup>> waiting{};
    };

    explicit shared_body(std::string whole) noexcept : shared_text{std::move(whole)} {}

    /// No other kind of `shared_text` is made.
    [[nodiscard]] static const shared_body& of(const shared_text& text) noexcept {
        return static_cast<const shared_body&>(text);
    }

    /// Told the size of each new encoding. It may be empty.
    async::unique_function<void(std::size_t)> on_growth;
    mutable async::detail::checked_mutex mutex;
    mutable std::list<encoding> encodings;
};

}  // namespace sluice::detail
