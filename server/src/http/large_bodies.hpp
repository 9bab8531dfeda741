#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>

#include <sluice/async/unique_function.hpp>
#include <sluice/server/routing/route_description.hpp>

namespace sluice::detail {

/// Parsing or writing this much takes about a slice of an I/O thread's time.
inline constexpr std::size_t large_body_bytes = 65'536;

/// Which of a light request's work on a body may run on a worker.
enum class offload_policy : std::uint8_t { nothing, library_code, any_code };

/// False if that would run validators, converters or constructors where it may not.
[[nodiscard]] bool may_read_off_thread(const shape& type, offload_policy allowed);
/// Also false if the value may hold views, whose data the next request could change.
[[nodiscard]] bool may_write_off_thread(const shape& type, offload_policy allowed);

/// What passes between a light handler, and the workers that read and write large bodies for it.
struct large_bodies {
    struct argument_made_ahead {
        handler_needs::argument_reader reader = nullptr;
        std::shared_ptr<void> value;
        std::exception_ptr error;
    };

    offload_policy off_thread = offload_policy::nothing;
    mutable argument_made_ahead read_ahead;
    /// Set if the handler's result has left the response without its body.
    mutable async::unique_function<std::string()> write_late_json;
};

}  // namespace sluice::detail
