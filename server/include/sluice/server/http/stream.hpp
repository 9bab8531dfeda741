#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <sluice/server/detail/body_source.hpp>
#include <sluice/server/http/response.hpp>
#include <sluice/server/typed/result.hpp>

namespace sluice {

/// A server-sent event. Line breaks in `data` are safe; one in `id` or `type` throws `std::invalid_argument`.
struct event {
    std::string data{};
    /// A browser that reconnects sends the last one that it saw, as `Last-Event-ID`.
    std::string id{};
    std::string type{};
    /// How long a browser waits before it reconnects.
    std::optional<std::chrono::milliseconds> retry{};
};

/// A response whose body is a stream.
struct streamed_response : response {
    explicit streamed_response(response made) noexcept : response{std::move(made)} {}
};

template <>
struct result<streamed_response> {
    static constexpr bool ignores_request = true;

    static response to_response(streamed_response&& value, const request&) noexcept {
        return std::move(value);
    }
    static void describe(route_description& route) {
        route.needs.unstorable_reason = detail::streams_not_serializable;
        detail::describe_answer(route, "*/*", detail::bytes_schema);
    }
};

namespace detail {

response streamed(body_source source, media_type type);
response streamed_events(body_source source, std::chrono::milliseconds keep_alive);

inline body_source::piece to_piece(body_source::piece made) noexcept {
    return made;
}
body_source::piece to_piece(const std::optional<event>& made);

template <class Item, class Producer>
body_source source_of(Producer producer) {
    using made = std::invoke_result_t<Producer&>;
    static_assert(
        std::is_same_v<made, std::optional<Item>> || std::is_same_v<made, task<std::optional<Item>>>,
        "a producer returns std::optional<std::string> for a stream, std::optional<sluice::event> for "
        "events, or a task of that");
    if constexpr (async::detail::is_task<made>) {
        return {body_source::async_producer{
            [producer = std::move(producer)]() mutable -> task<body_source::piece> {
                std::optional<Item> item = co_await producer();
                co_return to_piece(std::move(item));
            }}};
    } else {
        return {body_source::plain_producer{
            [producer = std::move(producer)]() mutable { return to_piece(producer()); }}};
    }
}

}  // namespace detail

/// A body that is sent as it is made. `producer()` gives the next piece, or nothing at the end, and is called
/// only as fast as the client reads. If it throws, the body is cut off, and the client can tell.
///
/// On a heavy route a plain producer runs on the executor, up to 64 KiB ahead, and a slow reader holds no
/// worker. One that returns a `task` always runs on the I/O thread.
template <class Producer>
[[nodiscard]] streamed_response stream(Producer producer, media_type type = media::binary) {
    return streamed_response{detail::streamed(detail::source_of<std::string>(std::move(producer)), type)};
}

/// A `stream` of server-sent events. A comment is sent whenever there has been no event for `keep_alive`.
/// If the producer fails, the last event has the type `error`, and the body of the error's response as its
/// data. When the server stops, it ends at once or gets time to finish: see `route_options::endless`.
template <class Producer>
[[nodiscard]] streamed_response event_stream(Producer producer,
                                             std::chrono::milliseconds keep_alive = std::chrono::seconds{
                                                 15}) {
    return streamed_response{
        detail::streamed_events(detail::source_of<event>(std::move(producer)), keep_alive)};
}

}  // namespace sluice
