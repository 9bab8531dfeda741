#pragma once

#include <sluice/server/response.hpp>

#include "middleware/encoder.hpp"

namespace sluice::detail {

/// Compresses a body of one slice at once, and turns any other into a stream that compresses a slice for each
/// piece. False if it has left the body alone, as that would not have shrunk.
[[nodiscard]] bool encode_body(response& answer, const content_coding& coding, int level);

}  // namespace sluice::detail
