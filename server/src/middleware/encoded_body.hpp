#pragma once

#include <sluice/server/response.hpp>

#include "middleware/encoder.hpp"

namespace sluice::detail {

/// Compresses a body of up to one slice at once. Turns any other into a stream that compresses one slice for
/// each chunk. Returns false, with the body unchanged, if compression would not have shrunk it.
[[nodiscard]] bool encode_body(response& answer, const content_coding& coding, int level);

}  // namespace sluice::detail
