#pragma once

#include <forward_list>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/async/detail/atomic_shared.hpp>
#include <sluice/executor/detail/request_context.hpp>
#include <sluice/server/http/request.hpp>

#include "http/caller.hpp"
#include "http/large_bodies.hpp"
#include "http/peer.hpp"
#include "http/request_body.hpp"
#include "http/route_pattern.hpp"
#include "http/stream_summary.hpp"

namespace sluice::detail {

class body_feed;
class bulk_queue;
class disk_threads;

/// What the protocol and the router have read. Its views point into `head`, which at first is the receive
/// buffer itself: only a request that outlives one read is copied. Other threads see it only once it is
/// fixed.
struct request_head {
    std::string_view head;
    std::string_view method_name;
    std::string_view target_text;
    std::string_view encoded_path;
    std::string_view encoded_query;
    std::vector<field> fields;
    /// Points into the connection until `keep_peer` makes a copy.
    const peer_info* peer = &own_peer;
    peer_info own_peer;
    /// Whether the request asks for an upgrade, and its protocol can carry a `tunnel`.
    bool may_upgrade = false;
    const route_pattern* matched_pattern = nullptr;
    std::vector<std::string_view> encoded_params;  // In the order of the pattern.

    /// Copies the head into the request's own storage, unless it is there already, and appends `more`.
    void keep_head(std::string_view more = {});
    void keep_peer() {
        own_peer = *peer;
        peer = &own_peer;
    }

protected:
    std::vector<char> own_head_;
};

/// What an I/O thread lends to all its requests. It never changes.
struct lent_services {
    const limits* bounds = nullptr;
    memory_account* memory = nullptr;  // The request's own.
    bulk_queue* bulk = nullptr;
    disk_threads* disk = nullptr;
    const std::atomic<std::size_t>* reloads = nullptr;
};

/// What the I/O thread adds on the way to the handler.
struct io_thread_additions {
    struct attachment {
        const attachment_kind* kind;
        std::shared_ptr<const void> value;
        const void* layer = nullptr;
    };
    /// One that came as bytes with a job. It is decoded on first use.
    struct serialized_attachment {
        std::string_view type_name;
        std::optional<std::string_view> bytes;
        async::detail::lazy<std::shared_ptr<const void>> value{};
    };

    request_body content;
    /// Set while the body is streamed to the handler, and so is not in `content`.
    body_feed* feed = nullptr;
    /// Set while the request runs as a background job.
    stored_job_signals* stored_job = nullptr;
    std::vector<attachment> attachments;                              // The last one of each type wins.
    std::forward_list<serialized_attachment> serialized_attachments;  // The first one of each type wins.
    /// Empty until it is first needed after the middleware: see `settle_caller`.
    std::optional<caller> from;
    /// For middleware that has seen a streamed response. Each is called once, when the request is done.
    std::vector<async::unique_function<void(const stream_summary&)>> on_stream_end;
};

/// What the worker of a heavy request adds.
struct worker_additions {
    /// The executor whose worker has run the handler. Null if that was a thread with an event loop.
    executor* worker_pool = nullptr;
    std::string_view backend_label;
};

/// The implementation of `request`. Each base has one writer, and `context` is safe from any thread.
struct request_data : request,
                      request_head,
                      lent_services,
                      io_thread_additions,
                      worker_additions,
                      large_bodies {
    request_context context;

    /// Becomes a view of a request that has passed its middleware, with GET in place of HEAD.
    void borrow(const request_data& lent);
    /// Resets the request for reuse, keeping a modest amount of memory.
    void clear() noexcept;
    /// Resets the members that are set only after `exchange::retain`.
    void clear_additions() noexcept;

    static const request_data& of(const request& req) noexcept {
        return static_cast<const request_data&>(req);
    }
};

}  // namespace sluice::detail
