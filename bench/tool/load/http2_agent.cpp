#include "load/user_agent.hpp"

#ifdef SLUICE_WITH_NGHTTP2

#include <algorithm>
#include <charconv>
#include <deque>
#include <map>

#include <nghttp2/nghttp2.h>

#include <sluice/text/detail/syntax.hpp>

#include "load/client_socket.hpp"

namespace sluice::bench {
namespace {

using field_list = std::vector<std::pair<std::string, std::string>>;

field_list http2_fields(const url& server, const route_load& route, std::size_t number) {
    field_list fields{{":authority", server.authority},
                      {":method", route.method},
                      {":scheme", server.secure ? "https" : "http"},
                      {":path", std::string{route.path_of(number)}}};
    for (std::string_view line : route.headers) {
        const std::string_view name = detail::cut(line, ':');
        if (detail::equals_ignoring_case(name, "Host")) {
            fields.front().second = detail::trim(line);
        } else if (!detail::list_contains("Connection,Keep-Alive,Proxy-Connection,Upgrade,TE", name)) {
            fields.emplace_back(name, detail::trim(line));
        }
    }
    if (const std::string_view body = route.body_of(number); !body.empty()) {
        fields.emplace_back("content-length", std::to_string(body.size()));
    }
    return fields;
}

/// One HTTP/2 connection. Once it has ended, it begins afresh for the next request.
class http2_connection final : private client_socket {
public:
    using client_socket::client_socket;

    [[nodiscard]] bool has_room() const noexcept {
        return !session_ || (nghttp2_session_check_request_allowed(session_.get()) != 0 &&
                             streams_.size() < nghttp2_session_get_remote_settings(
                                                   session_.get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS));
    }

    /// Gives the stream's id.
    std::int32_t send(field_list fields, std::string_view body, request_watcher& watcher) {
        if (!session_) {
            open_session();
        }
        std::vector<nghttp2_nv> pairs;
        for (auto& [name, value] : fields) {
            pairs.push_back({reinterpret_cast<std::uint8_t*>(name.data()),
                             reinterpret_cast<std::uint8_t*>(value.data()), name.size(), value.size(),
                             NGHTTP2_NV_FLAG_NONE});
        }
        const nghttp2_data_provider provider{.source = {}, .read_callback = read_body};
        const std::int32_t id = nghttp2_submit_request(session_.get(), nullptr, pairs.data(), pairs.size(),
                                                       body.empty() ? nullptr : &provider, nullptr);
        if (id < 0) {
            watcher.on_failure(nghttp2_strerror(id));
            return id;
        }
        streams_[id] = {&watcher, body};
        flush();
        return id;
    }

    void cancel(std::int32_t id) {
        if (streams_.erase(id) > 0) {
            nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
            flush();
        }
    }

private:
    struct stream {
        request_watcher* watcher = nullptr;
        std::string_view unsent;
        int status = 0;
    };

    static std::map<std::int32_t, stream>& streams_of(void* self) {
        return static_cast<http2_connection*>(self)->streams_;
    }

    void open_session() {
        nghttp2_session_callbacks* callbacks = nullptr;
        nghttp2_session* session = nullptr;
        if (nghttp2_session_callbacks_new(&callbacks) == 0) {
            nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
            nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
            nghttp2_session_client_new(&session, callbacks, this);
            nghttp2_session_callbacks_del(callbacks);
        }
        session_.reset(session ? session : throw std::bad_alloc{});
        // The generator's windows must not be what limits a server.
        constexpr std::int32_t window = 1 << 30;
        const nghttp2_settings_entry setting{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window};
        nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, &setting, 1);
        nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, window);
    }

    static ssize_t read_body(nghttp2_session*, std::int32_t id, std::uint8_t* room, std::size_t size,
                             std::uint32_t* flags, nghttp2_data_source*, void* self) {
        const auto found = streams_of(self).find(id);
        if (found == streams_of(self).end()) {
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
        }
        std::string_view& unsent = found->second.unsent;
        const std::size_t copied = unsent.copy(reinterpret_cast<char*>(room), size);
        unsent.remove_prefix(copied);
        *flags |= unsent.empty() ? NGHTTP2_DATA_FLAG_EOF : NGHTTP2_DATA_FLAG_NONE;
        return static_cast<ssize_t>(copied);
    }

    static int on_field(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name,
                        std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                        std::uint8_t, void* self) {
        const auto found = streams_of(self).find(frame->hd.stream_id);
        if (found != streams_of(self).end() &&
            std::string_view{reinterpret_cast<const char*>(name), name_size} == ":status") {
            const auto* const digits = reinterpret_cast<const char*>(value);
            std::from_chars(digits, digits + value_size, found->second.status);
        }
        return 0;
    }

    static int on_stream_close(nghttp2_session*, std::int32_t id, std::uint32_t error, void* self) {
        if (const auto ended = streams_of(self).extract(id)) {
            const stream& closed = ended.mapped();
            error == NGHTTP2_NO_ERROR&& closed.status >= 200
                ? closed.watcher->on_answer(closed.status)
                : closed.watcher->on_failure(std::string{"the stream was reset with "} +
                                             nghttp2_http2_strerror(error));
        }
        return 0;
    }

    std::string_view next_output() override {
        constexpr std::size_t enough = 65'536;
        output_.clear();
        for (ssize_t size = 1; size > 0 && output_.size() < enough;) {
            const std::uint8_t* bytes = nullptr;
            size = require_http2(nghttp2_session_mem_send(session_.get(), &bytes));
            output_.append(bytes, bytes + size);
        }
        return output_;
    }

    void on_input(std::string_view bytes, bool is_last) override {
        require_http2(nghttp2_session_mem_recv(
            session_.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()));
        if (is_last || nghttp2_session_want_read(session_.get()) == 0) {
            throw std::runtime_error{"the server closed the connection, or does not speak HTTP/2"};
        }
    }

    static ssize_t require_http2(ssize_t result) {
        return result >= 0 ? result
                           : throw std::runtime_error{std::string{"HTTP/2: "} +
                                                      nghttp2_strerror(static_cast<int>(result))};
    }

    void on_lost(const std::string& why) override {
        session_.reset();
        for (const auto& [id, each] : std::exchange(streams_, {})) {
            each.watcher->on_failure(why);
        }
    }

    std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)> session_{nullptr, nghttp2_session_del};
    std::map<std::int32_t, stream> streams_;
    std::string output_;
};

/// It opens another connection only when those that it has are full.
class http2_agent final : public user_agent {
public:
    http2_agent(url server, std::unique_ptr<destination> place, detail::poller& sockets)
        : server_{std::move(server)}, place_{std::move(place)}, sockets_{&sockets} {}

    std::unique_ptr<request_line> open_line(request_watcher& watcher) override {
        return std::make_unique<line>(*this, watcher);
    }
    [[nodiscard]] std::size_t connections() const noexcept override { return connections_.size(); }

private:
    class line final : public request_line {
    public:
        line(http2_agent& owner, request_watcher& watcher) noexcept : owner_{&owner}, watcher_{&watcher} {}

        void send(const route_load& route, std::size_t number) override {
            connection_ = &owner_->connection_with_room();
            stream_ = connection_->send(http2_fields(owner_->server_, route, number), route.body_of(number),
                                        *watcher_);
        }
        void give_up() override { connection_->cancel(stream_); }

    private:
        http2_agent* owner_;
        request_watcher* watcher_;
        http2_connection* connection_ = nullptr;
        std::int32_t stream_ = 0;
    };

    http2_connection& connection_with_room() {
        const auto found = std::ranges::find_if(connections_, &http2_connection::has_room);
        return found != connections_.end() ? *found : connections_.emplace_back(*place_, *sockets_);
    }

    url server_;
    std::unique_ptr<destination> place_;
    detail::poller* sockets_;
    std::deque<http2_connection> connections_;
};

}  // namespace

std::unique_ptr<user_agent> make_http2_agent(const url& server, std::unique_ptr<destination> place,
                                             detail::poller& sockets) {
    return std::make_unique<http2_agent>(server, std::move(place), sockets);
}

}  // namespace sluice::bench

#else

std::unique_ptr<sluice::bench::user_agent> sluice::bench::make_http2_agent(const url&,
                                                                           std::unique_ptr<destination>,
                                                                           detail::poller&) {
    throw config_error{"http2: sluice was built without HTTP/2 (SLUICE_WITH_NGHTTP2)"};
}

#endif
