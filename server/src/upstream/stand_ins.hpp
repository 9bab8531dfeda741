#pragma once

#include "upstream/upstream_state.hpp"

// What takes the network's place in tests.

namespace sluice::detail {

[[nodiscard]] stand_in function_stand_in(async::unique_function<response(const outgoing_request&)> fake);
/// The other app's light routes run on the caller's I/O thread.
[[nodiscard]] stand_in app_stand_in(std::shared_ptr<const service> other);

}  // namespace sluice::detail
