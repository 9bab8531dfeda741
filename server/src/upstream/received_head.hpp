#pragma once

#include <string>

#include <sluice/server/detail/http_client.hpp>
#include <sluice/server/http/response.hpp>

namespace sluice::detail {

/// Makes an empty response the head of an upstream's answer, without the fields that are meant for one hop.
/// Gives the compressions that must be undone, in the order in which they were applied.
[[nodiscard]] std::string receive_head(response& head, const answer_head& sent, bool answers_head);

}  // namespace sluice::detail
