#pragma once

#include <string>

#include <sluice/server/detail/http_client.hpp>
#include <sluice/server/http/response.hpp>

namespace sluice::detail {

/// The head of an upstream's answer as a handler gets it: without the fields that are meant for one hop.
struct received_head {
    received_head(const answer_head& sent, bool answers_head);

    response head;
    /// The compressions that must be undone, in the order in which they were applied.
    std::string codings;
};

}  // namespace sluice::detail
