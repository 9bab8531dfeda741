#include "content/file_answer.hpp"

#include <system_error>

#include <fmt/format.h>

#include <sluice/server/stream.hpp>

#include "content/byte_range.hpp"
#include "content/conditions.hpp"
#include "content/media_types.hpp"
#include "http/date.hpp"
#include "http/refusal.hpp"

namespace sluice::detail {

namespace {

/// Up to this size, copying a file into one write with the head is cheaper than `sendfile`.
constexpr std::uint64_t max_copied_file_bytes = 32'768;
constexpr std::uint64_t file_piece_bytes = 65'536;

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

validators validators_of(const struct stat& facts) {
    return {.etag = fmt::format(R"("{:x}.{:x}-{:x}")", facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec,
                                facts.st_size),
            .modified = std::min(facts.st_mtim.tv_sec, std::time(nullptr))};
}

std::string read_range(const descriptor& handle, byte_range range) {
    std::string bytes(range.length, '\0');
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t count =
            ::pread(handle.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(range.offset + done));
        if (count > 0) {
            done += static_cast<std::size_t>(count);
        } else if (count == 0) {
            throw std::runtime_error{"a file became shorter while it was being sent"};
        } else if (errno != EINTR) {
            throw std::system_error{errno, std::generic_category(), "cannot read a file that is being sent"};
        }
    }
    return bytes;
}

response range_as_body(descriptor handle, byte_range range, media_type type) {
    if (range.length <= max_copied_file_bytes) {
        return {read_range(handle, range), type};
    }
    body_source::file_region region{.descriptor = handle.get(), .offset = range.offset};
    region.read = [handle = std::move(handle), rest = range]() mutable -> body_source::piece {
        if (rest.length == 0) {
            return std::nullopt;
        }
        const byte_range piece{rest.offset, std::min(rest.length, file_piece_bytes)};
        rest = {rest.offset + piece.length, rest.length - piece.length};
        return read_range(handle, piece);
    };
    return streamed({.content = std::move(region), .length = range.length}, type);
}

response answer_with_range(descriptor handle, byte_range range, std::uint64_t size, media_type type) {
    if (range.length == 0) {
        return response{problem{status::range_not_satisfiable}}.set_header("Content-Range",
                                                                           fmt::format("bytes */{}", size));
    }
    return range_as_body(std::move(handle), range, type)
        .set_status(status::partial_content)
        .set_header("Content-Range",
                    fmt::format("bytes {}-{}/{}", range.offset, range.offset + range.length - 1, size));
}

}  // namespace

response answer_with_file(const request& req, opened_file opened, std::string_view path) {
    if (opened.error != 0) {
        return answer_for_open_error(opened.error, path);
    }
    if (!S_ISREG(opened.facts.st_mode)) {
        return problem{status::not_found};
    }
    const validators current = validators_of(opened.facts);
    // Other methods skip the preconditions, as their handler has already acted.
    const bool is_get = req.method() == "GET";
    if (const auto unmet = is_get || req.method() == "HEAD" ? unmet_condition(req, current) : std::nullopt) {
        return (unmet == status::not_modified ? response{*unmet} : problem{*unmet})
            .set_header("ETag", current.etag);
    }

    const auto size = static_cast<std::uint64_t>(opened.facts.st_size);
    const media_type type = media_type_of_file(path);
    const std::optional<byte_range> range = is_get && range_applies(req, current)
                                                ? select_range(req.header("Range").value_or(""), size)
                                                : std::nullopt;
    return (range ? answer_with_range(std::move(opened.handle), *range, size, type)
                  : range_as_body(std::move(opened.handle), {0, size}, type))
        .add_header("Accept-Ranges", "bytes")
        .add_header("ETag", current.etag)
        .add_header("Last-Modified", http_date{current.modified}.text());
}

}  // namespace sluice::detail
