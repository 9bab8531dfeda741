#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http/routing/route.hpp"

namespace sluice::detail {

/// Whether a header field is a credential, by its name or by the route's security schemes.
[[nodiscard]] bool is_credential_for(const route& target, std::string_view name);

// Stored jobs have digests of these texts.

/// Those in the request's header fields and its certificate.
[[nodiscard]] std::vector<std::string> credentials_beside_query(const route& target, const request& req);
[[nodiscard]] std::vector<std::string> credentials_in_query(const request& req);

/// For `route::credential_fields`: the names of its API keys, as `fold_name` gives them.
[[nodiscard]] std::vector<std::string> fields_of_security_schemes(const route_description& described);

}  // namespace sluice::detail
