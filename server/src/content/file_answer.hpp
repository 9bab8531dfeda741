#pragma once

#include <string_view>

#include <sluice/server/request.hpp>
#include <sluice/server/response.hpp>

#include "content/open_file.hpp"

namespace sluice::detail {

/// The file, the part of it that the request asks for, or the reason for neither. `path` gives its media
/// type. Throws `std::system_error` for a failure that the operator should hear of.
response answer_with_file(const request& req, opened_file opened, std::string_view path);

}  // namespace sluice::detail
