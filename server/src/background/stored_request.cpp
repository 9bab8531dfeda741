#include "background/stored_request.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/background.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "background/direct_submission.hpp"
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
        constexpr std::size_t window_bytes = 1 << 20;  // So that a large body is never in memory as a whole.
        const std::size_t found = boundary.empty()
                                      ? std::string_view::npos
                                      : rest.substr(0, window_bytes + boundary.size()).find(boundary);
        const std::string_view part = rest.substr(0, std::min(found, window_bytes));
        hash.add(part);
        req.content.evict(part);
        rest.remove_prefix(part.size() + (found == part.size() ? boundary.size() : 0));
    }
    return hash.text();
}

std::string write_body_file(job_files& files, const std::string& id, const request_data& req) {
    job_files::writer file{files, {id, 0}, req.context.jobs.client, req.body().size()};
    req.content.is_spilled() ? file.append(*req.content.file(), req.body().size()) : file.append(req.body());
    return file.keep();
}

}  // namespace

void set_job_options(new_job& job, const route& target, const request_data& req) {
    constexpr std::size_t max_note_bytes = 4096;
    const background_options& options = target.handler.background->options;
    job.note = options.note ? options.note(req) : "";
    if (job.note.size() > max_note_bytes) {
        throw problem{status::bad_request,
                      fmt::format("the job's note is longer than {} bytes", max_note_bytes)};
    }
    job.max_attempts = options.max_attempts.value_or(0);
    job.has_hook = static_cast<bool>(options.on_end);
    const auto* const from_code = req.find<submit_options>();
    job.run = from_code ? from_code->run : scheduled_run{};
    job.not_before = from_code ? from_code->not_before : timestamp{};
    if (options.not_before && job.not_before == timestamp{}) {
        job.not_before = std::chrono::floor<std::chrono::milliseconds>(options.not_before(req));
    }
}

std::string add_work(new_job& job, const route& target, const request_data& req, job_files* files) {
    const bool is_large = req.body().size() > target.max_job_bytes;
    if (is_large && !files) {
        throw problem{status::content_too_large,
                      fmt::format("the request is longer than {} bytes (jobs.max_job_bytes; with Redis, a "
                                  "longer one needs jobs.folder)",
                                  target.max_job_bytes)};
    }
    target.handler.background->check(req);
    packer out;
    pack_request_head(out, req, [&target](std::string_view name) { return is_credential_for(target, name); });
    out.text(is_large ? "" : req.body());

    const job_options& options = req.context.jobs;
    // A group's deadline is for those who wait, and so limits a job as little as the executor's does.
    const async::duration timeout =
        target.inherits_deadline ? async::duration{} : options.timeout.value_or(async::duration{});
    job.fingerprint = job.key.empty() ? "" : fingerprint_of(req);
    std::string file = is_large ? write_body_file(*files, job.id, req) : "";
    job.work = {.route = target.name(),
                .level = std::min(options.level, priority::highest),
                .client = options.client,
                .weight = options.weight,
                .timeout = std::chrono::ceil<std::chrono::milliseconds>(timeout),
                .repeatable = target.is_idempotent(req.method()),
                .request = is_large ? with_file(file, out.bytes) : std::move(out.bytes)};
    return file;
}

}  // namespace sluice::detail::jobs
