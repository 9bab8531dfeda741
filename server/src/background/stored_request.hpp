#pragma once

#include <string>
#include <string_view>

#include "background/job_files.hpp"
#include "http/request_data.hpp"
#include "http/routing/route.hpp"

namespace sluice::detail::jobs {

/// Gives the job what its route's `background_options` say. Throws what their functions throw.
void set_job_options(new_job& job, const route& target, const request_data& req);

/// Checks the handler's arguments, and gives the job its work. It reads the whole body, so it is not for an
/// I/O thread. The request's context must have its job options. Throws what the arguments throw, or a
/// `problem`. `files` may be null. Gives the name of the body's file, if it has written one.
[[nodiscard]] std::string add_work(new_job& job, const route& target, const request_data& req,
                                   job_files* files);

}  // namespace sluice::detail::jobs
