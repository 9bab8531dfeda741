#pragma once

#include <optional>
#include <string>

#include <sluice/server/detail/body_source.hpp>

#include "dispatch/job_format.hpp"
#include "dispatch/processes/link.hpp"
#include "dispatch/service.hpp"

// The heads of the messages that carry a request to a worker process, and its answer back. They add to
// `job_format` what is never stored. Whatever unpacks throws `undecodable`.

namespace sluice::detail {

class metric_changes;

/// Begins a `job` or a `pull`.
struct call_header {
    /// They rise with each request that a process gets.
    std::uint64_t number = 0;
    /// For a job, how many requests its batch has. For a pull, how many pieces are wanted at most.
    std::size_t count = 1;
    /// Whether the worker must ask for a `turn` at each tick.
    bool pauses = false;

    void pack(packer& out) const { out.wide(number).number(count).flag(pauses); }
    [[nodiscard]] static call_header unpack(unpacker& in) { return {in.wide(), in.number(), in.flag()}; }
};

/// All of a job but its terms and its body.
void pack_job(packer& out, const request_data& req, const route& matched);
/// Gives the request's route. The request views `job`, and takes its body.
[[nodiscard]] const route& unpack_job(unpacker& in, message& job, const router& routes, request_data& into);

void pack_problem(packer& out, const problem& cause);
[[nodiscard]] problem unpack_problem(unpacker& in);

/// How the body of an answer follows it.
enum class body_kind : std::uint8_t {
    whole,
    file,    ///< It is a part of the message's file.
    pulled,  ///< The worker's thread makes pieces on each `pull`.
    pushed,  ///< The worker's event loop writes pieces to the message's file, which is a socket.
};

/// Takes the body out of `answer`, and gives it.
[[nodiscard]] std::string pack_answer(packer& out, response& answer, body_kind kind);

struct unpacked_answer {
    /// A source whose pieces come later has no content yet.
    response answer;
    body_kind kind;
};

[[nodiscard]] unpacked_answer unpack_answer(unpacker& in, message& from, disk_threads& disk);

/// Takes what a worker has recorded since the last call: the request's activities, and all metrics.
void pack_records(packer& out, timeline& times, metric_changes& changes);
void unpack_records(unpacker& in, timeline& times, metrics& registry);

}  // namespace sluice::detail
