#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http/routing/route.hpp"

namespace sluice::detail {

/// Whether a header field is a credential, by its name or by the route's security schemes.
[[nodiscard]] bool is_credential_for(const route& target, std::string_view name);

/// Those in the request's header fields, query and certificate, sorted. Stored jobs have digests of them.
[[nodiscard]] std::vector<std::string> credentials_of(const route& target, const request& req);

}  // namespace sluice::detail
