#include "background/job_result.hpp"

#include <fmt/format.h>

#include "handlers/content/byte_range.hpp"
#include "handlers/content/open_file.hpp"
#include "http/conditions.hpp"
#include "http/file_reader.hpp"
#include "http/response_access.hpp"

namespace sluice::detail::jobs {

task<response> serve_result(stored_result result, const job_status& job, const request_data& req,
                            const job_files* files) {
    response answer = std::move(result.answer);
    opened_file opened;
    if (!result.file.empty()) {
        const auto open = [&] { opened = files ? open_file(files->path_of(result.file)) : opened_file{}; };
        co_await req.disk->run(std::ref(open));
        if (!opened.handle) {
            throw std::runtime_error{
                fmt::format("the result of job {} is not in jobs.folder, or cannot be opened", job.id)};
        }
    }
    const std::uint64_t size =
        opened.handle ? static_cast<std::uint64_t>(opened.facts.st_size) : answer.body().size();
    byte_range part{0, size};
    if (answer.code() == status::ok && (req.method() == "GET" || req.method() == "HEAD")) {
        if (!answer.header("ETag")) {
            answer.add_header("ETag", fmt::format("\"{}-{}\"", job.id, job.attempts));
        }
        answer.set_header("Accept-Ranges", "bytes");
        const validators current{std::string{answer.header("ETag").value_or("")}, {}};
        const std::optional<byte_range> range = req.method() == "GET" && range_applies(req, current)
                                                    ? select_range(req.header("Range").value_or(""), size)
                                                    : std::nullopt;
        if (range && range->length == 0) {
            co_return refuse_range(size);
        }
        if (range) {
            mark_as_partial(answer, part = *range, size);
        }
    }
    if (opened.handle) {
        const auto reader =
            std::make_shared<file_reader>(file_span{opened.handle, part.offset, part.length}, *req.disk);
        response_access::source(answer) =
            std::make_shared<body_source>(body_source{body_source::file_region{reader}, part.length});
    } else if (part.length < size) {
        answer.set_body(std::string{answer.body().substr(part.offset, part.length)});
    }
    co_return answer;
}

}  // namespace sluice::detail::jobs
