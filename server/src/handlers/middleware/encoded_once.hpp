#pragma once

#include <memory>

#include <sluice/async/task.hpp>

#include "handlers/middleware/encoder.hpp"
#include "http/request_data.hpp"
#include "http/shared_body.hpp"

namespace sluice::detail {

/// The body in that coding. The first request to ask makes it, and others wait for that. Null if it is no
/// shorter, or if there is no worker to make it.
task<std::shared_ptr<const shared_body>> encode_once(const shared_body& plain, const request_data& req,
                                                     const content_coding& coding, int level);

}  // namespace sluice::detail
