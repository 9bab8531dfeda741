#include "background/stored_request.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/detail/background_handler.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "background/job_id.hpp"
#include "content/parameters.hpp"
#include "dispatch/job_format.hpp"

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

/// The standard form has quotes, which most clients leave out.
std::string_view idempotency_key(const request& req) {
    constexpr std::size_t max_bytes = 255;
    std::string_view key = req.header("Idempotency-Key").value_or("");
    if (key.size() >= 2 && key.starts_with('"') && key.ends_with('"')) {
        key = key.substr(1, key.size() - 2);
    }
    if (key.size() > max_bytes) {
        throw problem{status::bad_request,
                      fmt::format("the Idempotency-Key is longer than {} bytes", max_bytes)};
    }
    return key;
}

}  // namespace

bool is_credential(std::string_view field_name) noexcept {
    static constexpr auto signs = std::to_array<std::string_view>(
        {"authoriz", "authentic", "-auth-", "cookie", "token", "secret", "password", "credential", "session",
         "jwt", "signature", "api-key", "api_key", "apikey", "access-key", "subscription-key"});
    return equals_ignoring_case(field_name, "X-Auth") ||
           std::ranges::any_of(signs, [&](std::string_view sign) {
               return !std::ranges::search(field_name, sign, {}, to_lower).empty();
           });
}

new_job make_job(const route& target, const request_data& req, std::string viewer, std::size_t max_bytes) {
    const std::string_view key = idempotency_key(req);
    std::optional<std::string> bytes = pack_request(req, max_bytes, is_credential);
    if (!bytes) {
        throw problem{status::content_too_large,
                      fmt::format("the request is longer than {} bytes (jobs.max_job_bytes)", max_bytes)};
    }
    target.handler.background->check(req);

    const job_options& options = req.context.jobs;
    const std::string route = target.name();
    std::string scoped_key = key.empty() ? "" : fmt::format("{}\n{}\n{}", route, key, viewer);
    return {.id = make_job_id(),
            .viewer = std::move(viewer),
            .key = std::move(scoped_key),
            .fingerprint = key.empty() ? "" : fingerprint_of(req),
            .work = {.route = route,
                     .level = std::min(options.level, priority::highest),
                     .client = options.client,
                     .weight = options.weight,
                     .timeout = std::chrono::ceil<std::chrono::milliseconds>(
                         options.timeout.value_or(async::duration{})),
                     .repeatable = target.is_idempotent(req.method()),
                     .request = std::move(*bytes)}};
}

}  // namespace sluice::detail::jobs
