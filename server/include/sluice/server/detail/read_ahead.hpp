#pragma once

#include <memory>

#include <sluice/server/http/request.hpp>
#include <sluice/server/routing/route_description.hpp>

namespace sluice::detail {

/// For `handler_needs::read_ahead`.
template <class Argument>
std::shared_ptr<void> read_argument(const request& req) {
    return std::make_shared<Argument>(Argument::from_request(req));
}

/// What a worker has made with that reader, once, or else null. Throws what the reader threw.
[[nodiscard]] std::shared_ptr<void> take_read_ahead(const request& req,
                                                    handler_needs::argument_reader reader);

template <class Argument>
[[nodiscard]] std::shared_ptr<Argument> take_read_ahead(const request& req) {
    return std::static_pointer_cast<Argument>(take_read_ahead(req, read_argument<Argument>));
}

}  // namespace sluice::detail
