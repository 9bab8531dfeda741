#include "background/stored_request.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/detail/background_handler.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "dispatch/job_format.hpp"
#include "handlers/content/parameters.hpp"
#include "http/routing/route_credentials.hpp"

namespace sluice::detail::jobs {

namespace {

/// It is the same in every process and release, unlike `std::hash`. A collision only lets a client pass off
/// one of its own requests for another.
class fnv1a {
public:
    void add(std::string_view bytes) noexcept {
        for (const char byte : bytes) {
            value_ = (value_ ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
        }
    }
    [[nodiscard]] std::string text() const { return fmt::format("{:016x}", value_); }

private:
    std::uint64_t value_ = 0xcbf29ce484222325U;
};

/// It leaves out a multipart boundary, which clients choose anew for each try.
std::string fingerprint_of(const request_data& req) {
    const std::string boundary =
        find_parameter(req.header("Content-Type").value_or(""), "boundary").value_or("");
    fnv1a hash;
    hash.add(fmt::format("{} {}?{}\n", req.method(), req.encoded_path, req.encoded_query));
    for (std::string_view rest = req.body(); !rest.empty();) {
        const std::string_view part = boundary.empty() ? rest : rest.substr(0, rest.find(boundary));
        hash.add(part);
        rest.remove_prefix(std::min(rest.size(), part.size() + boundary.size()));
    }
    return hash.text();
}

}  // namespace

void add_work(new_job& job, const route& target, const request_data& req) {
    constexpr std::size_t max_bytes_beside_body = std::size_t{1} << 20U;
    std::optional<std::string> bytes;
    if (req.body().size() <= target.max_job_bytes) {
        bytes = pack_request(req, target.max_job_bytes + max_bytes_beside_body,
                             [&target](std::string_view name) { return is_credential_for(target, name); });
    }
    if (!bytes) {
        throw problem{
            status::content_too_large,
            fmt::format("the request is longer than {} bytes (jobs.max_job_bytes)", target.max_job_bytes)};
    }
    target.handler.background->check(req);

    const job_options& options = req.context.jobs;
    // A group's deadline is for those who wait, and so limits a job as little as the executor's does.
    const async::duration timeout =
        target.inherits_deadline ? async::duration{} : options.timeout.value_or(async::duration{});
    job.fingerprint = job.key.empty() ? "" : fingerprint_of(req);
    job.work = {.route = target.name(),
                .level = std::min(options.level, priority::highest),
                .client = options.client,
                .weight = options.weight,
                .timeout = std::chrono::ceil<std::chrono::milliseconds>(timeout),
                .repeatable = target.is_idempotent(req.method()),
                .request = std::move(*bytes)};
}

}  // namespace sluice::detail::jobs
