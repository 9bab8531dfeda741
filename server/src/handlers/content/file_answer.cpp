#include "handlers/content/file_answer.hpp"

#include <system_error>

#include <fmt/format.h>

#include <sluice/server/http/stream.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "dispatch/exchange.hpp"
#include "handlers/content/byte_range.hpp"
#include "handlers/content/file_cache.hpp"
#include "handlers/content/media_types.hpp"
#include "http/conditions.hpp"
#include "http/date.hpp"
#include "http/file_reader.hpp"
#include "http/refusal.hpp"
#include "http/request_data.hpp"

namespace sluice::detail {

namespace {

/// Up to this size, copying a file into one write with the head is cheaper than `sendfile`.
constexpr std::uint64_t max_copied_file_bytes = 32'768;

response answer_for_open_error(int error, std::string_view path) {
    switch (error) {
        case ENOENT:
        case ENOTDIR:
        case ENAMETOOLONG:
        case ELOOP:
        case ENXIO:  // This and the next: a socket, or a device that is not there.
        case ENODEV:
            return problem{status::not_found};
        case EACCES:
        case EPERM:
            return problem{status::forbidden, "the server may not read the file"};
        case EMFILE:
        case ENFILE:
            return refusal_answer(refusal_reason::open_files, "the server has too many open files");
        default:
            throw std::system_error{error, std::generic_category(), fmt::format("cannot open '{}'", path)};
    }
}

/// Reproducible builds give every file one fixed time, so a new version can have the same time and size as
/// the old. Its inode and the time of that inode's last change cannot be set.
validators validators_of(const struct stat& facts) {
    constexpr std::time_t earliest_real_time = 1'000'000'000;  // In 2001.
    const std::time_t modified = std::min(facts.st_mtim.tv_sec, std::time(nullptr));
    return {.etag = fmt::format(R"("{:x}.{:x}-{:x}-{:x}")", facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec,
                                facts.st_ino, facts.st_size),
            .modified = modified < earliest_real_time ? std::nullopt : std::optional{modified}};
}

response with_validators(response answer, const validators& current) {
    answer.add_header("ETag", current.etag);
    if (!current.modified) {
        answer.add_header("Cache-Control", "no-cache");
    } else if (answer.code() != status::not_modified && answer.code() != status::precondition_failed) {
        answer.add_header("Last-Modified", http_date{*current.modified}.text());
    }
    return answer;
}

response range_as_body(const request& req, std::shared_ptr<const descriptor> handle, byte_range range,
                       media_type type) {
    file_reader reader{{std::move(handle), range.offset, range.length}, *request_data::of(req).disk};
    // Only a thread with an event loop has other work than to wait for the disk.
    if (range.length <= max_copied_file_bytes &&
        !(async::io_context::try_current() && reader.would_block())) {
        return {reader.read_blocking().value_or(""), type};
    }
    body_source::file_region region{std::make_shared<file_reader>(std::move(reader))};
    return streamed({.content = std::move(region), .length = range.length}, type);
}

response answer_with_range(const request& req, std::shared_ptr<const descriptor> handle, byte_range range,
                           std::uint64_t size, media_type type) {
    if (range.length == 0) {
        return refuse_range(size);
    }
    response answer = range_as_body(req, std::move(handle), range, type);
    mark_as_partial(answer, range, size);
    return answer;
}

bool asks_for_whole_file(const request& req) {
    return req.method() == "GET" && !has_conditions(req) && !req.header("Range");
}

/// On the request's I/O thread.
response answer_from_cache(const request_data& req, const opened_file& opened, std::string_view path) {
    kept_answer& kept = *opened.kept;
    const auto size = static_cast<std::uint64_t>(opened.facts.st_size);
    const auto make_reader = [&] { return file_reader{{opened.handle, 0, size}, *req.disk}; };
    if (!kept.head || kept.path != path) {  // A compressed file may stand in for another.
        kept.head = with_validators(
            response{std::string{}, media_type_of_file(path)}.add_header("Accept-Ranges", "bytes"),
            validators_of(opened.facts));
        kept.path = path;
    }
    kept.is_in_page_cache = kept.is_in_page_cache || make_reader().is_one_cached_span();
    const response_encoder* const encoder = exchange::of(req.context).encoder();
    const bool is_copied =
        size <= max_copied_file_bytes || (kept.may_hold_contents && encoder && !encoder->sends_files());
    response answer = *kept.head;
    if (is_copied &&
        (kept.is_in_page_cache || (size <= max_copied_file_bytes && !make_reader().would_block()))) {
        if (kept.may_hold_contents && !kept.contents) {
            kept.contents = make_reader().read_all();
        }
        response_access::body(answer) = kept.contents ? *kept.contents : make_reader().read_all();
        return answer;
    }
    const auto reader = std::make_shared<file_reader>(make_reader());
    if (kept.is_in_page_cache) {
        reader->assume_cached();
    }
    response_access::source(answer) = std::make_shared<body_source>(
        body_source{.content = body_source::file_region{reader}, .length = size});
    return answer;
}

}  // namespace

response answer_with_file(const request& req, opened_file opened, std::string_view path) {
    if (opened.error != 0) {
        return answer_for_open_error(opened.error, path);
    }
    if (!S_ISREG(opened.facts.st_mode)) {
        return problem{status::not_found};
    }
    if (opened.kept && asks_for_whole_file(req)) {
        return answer_from_cache(request_data::of(req), opened, path);
    }
    const validators current = validators_of(opened.facts);
    // Other methods skip the preconditions, as their handler has already acted.
    const bool is_get = req.method() == "GET";
    if (const auto unmet = is_get || req.method() == "HEAD" ? unmet_condition(req, current) : std::nullopt) {
        return with_validators(unmet == status::not_modified ? response{*unmet} : problem{*unmet}, current);
    }

    const auto size = static_cast<std::uint64_t>(opened.facts.st_size);
    const media_type type = media_type_of_file(path);
    const std::optional<byte_range> range = is_get && range_applies(req, current)
                                                ? select_range(req.header("Range").value_or(""), size)
                                                : std::nullopt;
    response answer = range ? answer_with_range(req, std::move(opened.handle), *range, size, type)
                            : range_as_body(req, std::move(opened.handle), {0, size}, type);
    return with_validators(std::move(answer).add_header("Accept-Ranges", "bytes"), current);
}

}  // namespace sluice::detail
