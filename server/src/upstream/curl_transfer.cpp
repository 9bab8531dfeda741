#include <array>
#include <cstring>

#include <sluice/text/detail/syntax.hpp>

#include "upstream/curl_pool.hpp"
#include "upstream/outgoing_access.hpp"

namespace sluice::detail {

namespace {

upstream_failure failure_for(CURLcode result, bool was_sent) noexcept {
    switch (result) {
        case CURLE_PEER_FAILED_VERIFICATION:
        case CURLE_SSL_CONNECT_ERROR:
        case CURLE_SSL_CERTPROBLEM:
        case CURLE_SSL_CACERT_BADFILE:
        case CURLE_SSL_CIPHER:
        case CURLE_SSL_CLIENTCERT:
            return upstream_failure::untrusted;
        case CURLE_UNSUPPORTED_PROTOCOL:  // It is not HTTP.
        case CURLE_WEIRD_SERVER_REPLY:
        case CURLE_BAD_CONTENT_ENCODING:
            return upstream_failure::invalid;
        default:
            return was_sent ? upstream_failure::broken : upstream_failure::unreachable;
    }
}

/// A transfer on a libcurl easy handle.
class curl_transfer final : public transfer, private curl_pool::member {
public:
    curl_transfer(const transfer_setup& setup, std::shared_ptr<curl_pool> pool)
        : transfer{setup}, pool_{std::move(pool)} {
        if (!easy_) {
            throw std::bad_alloc{};
        }
        set_connection();
        set_tls();
        set_request();
        set_callbacks();
        pool_->add(easy_.get(), setup.settings->max_connections);
    }

    ~curl_transfer() override {
        if (is_looking_up_ && !has_ended()) {
            pool_->usage().on_lookup_abandoned(now());
        }
        pool_->remove(easy_.get());
        for (const curl_socket_t socket : opened_) {
            pool_->forget_if_closed(socket);
        }
        if (sent_at_ && !has_head() && !has_ended()) {
            pool_->on_unanswered(*sent_at_);
        }
    }

private:
    template <class Value>
    void set(CURLoption option, Value value) const noexcept {
        curl_easy_setopt(easy_.get(), option, value);
    }

    /// libcurl reads it in place, so it must outlive the transfer.
    void set_blob(CURLoption option, const std::string& bytes) const noexcept {
        curl_blob blob{const_cast<char*>(bytes.data()), bytes.size(), CURL_BLOB_NOCOPY};
        set(option, &blob);
    }

    void set_connection() const {
        const connection_settings& link = pool_->settings();
        const bool is_secure = setup().origin->starts_with("https:");
        set(CURLOPT_URL, (*setup().origin + std::string{setup().asked->target()}).c_str());
        set(CURLOPT_PATH_AS_IS, 1L);
        set(CURLOPT_PROTOCOLS_STR, "http,https");
        // Both are set even when empty, or variables in the environment would decide.
        set(CURLOPT_PROXY, link.proxy.c_str());
        set(CURLOPT_NOPROXY, "");
        set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);

        const bool may_multiplex =
            pool_->may_multiplex() && (is_secure || link.version == http_version::http2);
        const long http2 = is_secure ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE;
        set(CURLOPT_HTTP_VERSION, may_multiplex ? http2 : long{CURL_HTTP_VERSION_1_1});
        const bool may_reuse = is_secure || !may_multiplex || reuses_plain_http2();
        set(CURLOPT_FRESH_CONNECT, long{!may_reuse});
        set(CURLOPT_FORBID_REUSE, long{!may_reuse});
        set(CURLOPT_PIPEWAIT, long{may_multiplex && may_reuse});
        if (may_multiplex) {  // libcurl 7.88 can lose the end of an answer if one read of frames overfills
                              // this buffer.
            set(CURLOPT_BUFFERSIZE, 65'536L);
        }
        set(CURLOPT_MAXAGE_CONN, static_cast<long>(max_connection_idleness.count()));
        set(CURLOPT_TCP_KEEPALIVE, 1L);
        // The call has its own timer. This tells libcurl how much time to give each of a name's addresses.
        set(CURLOPT_CONNECTTIMEOUT_MS,
            static_cast<long>(setup().time_left / std::chrono::milliseconds{1}) + 100);
        set(CURLOPT_NOSIGNAL, 1L);
        set(CURLOPT_QUICK_EXIT, 1L);  // Otherwise giving up a name look-up waits for its thread.
    }

    void set_tls() const {
        const connection_settings& link = pool_->settings();
        constexpr const char* none = nullptr;
        const bool has_system_folder = curl_version_info(CURLVERSION_NOW)->capath != nullptr;
        if (has_system_folder) {  // Reading the system's whole bundle would stall the thread.
            set(CURLOPT_CAINFO, none);
            set(CURLOPT_PROXY_CAINFO, none);
        }
        if (!link.ca_path.empty()) {
            set(CURLOPT_CAINFO, link.ca_path.c_str());
            set(CURLOPT_CAPATH, none);
        }
        if (!link.certificate.empty() && setup().has_credentials) {
            set_blob(CURLOPT_SSLCERT_BLOB, link.certificate);
            set_blob(CURLOPT_SSLKEY_BLOB, link.key);
            set(CURLOPT_KEYPASSWD, "");  // Otherwise OpenSSL asks the terminal.
        }
    }

    void set_request() {
        const outgoing_request& asked = *setup().asked;
        if (outgoing_access::source(asked)) {
            set(CURLOPT_UPLOAD, 1L);
        } else if (asked.method() == "HEAD") {
            set(CURLOPT_NOBODY, 1L);
        } else if (!asked.body().empty() || list_contains("POST,PUT,PATCH", asked.method())) {
            set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(asked.body().size()));
            set(CURLOPT_POSTFIELDS, asked.body().data());
        }
        set(CURLOPT_CUSTOMREQUEST, std::string{asked.method()}.c_str());
        set(CURLOPT_ACCEPT_ENCODING, "identity");  // An answer that is compressed anyway is then decoded.

        // To libcurl "Name:" removes a field of its own, and "Name;" sends an empty one.
        add_line("Expect:");
        add_line("Content-Type:");
        for (const auto& [name, value] : *setup().fields) {
            add_line(name + (value.empty() ? ";" : ": ") + value);
        }
        set(CURLOPT_HTTPHEADER, lines_.get());
    }

    void add_line(const std::string& line) {
        curl_slist* const longer = curl_slist_append(lines_.get(), line.c_str());
        if (!longer) {
            throw std::bad_alloc{};
        }
        if (!lines_) {
            lines_.reset(longer);
        }
    }

    void set_callbacks() {
        set(CURLOPT_PRIVATE, static_cast<member*>(this));
        set(CURLOPT_ERRORBUFFER, error_.data());
        for (const CURLoption data :
             {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA, CURLOPT_PREREQDATA,
              CURLOPT_OPENSOCKETDATA, CURLOPT_RESOLVER_START_DATA}) {
            set(data, this);
        }
        set(
            CURLOPT_HEADERFUNCTION, +[](char* bytes, std::size_t, std::size_t size, void* self) noexcept {
                return of(self).take_line({bytes, size}) ? size : CURL_WRITEFUNC_ERROR;
            });
        set(
            CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t size, void* self) noexcept {
                return of(self).take_data({bytes, size});
            });
        set(
            CURLOPT_READFUNCTION, +[](char* room, std::size_t, std::size_t size, void* self) noexcept {
                return of(self).give_data({room, size});
            });
        set(
            CURLOPT_PREREQFUNCTION, +[](void* self, char*, char*, int, int own_port) noexcept {
                return of(self).may_send(own_port) ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
            });
        set(
            CURLOPT_RESOLVER_START_FUNCTION,
            +[](void*, void*, void* self) noexcept { return of(self).may_look_up() ? 0 : 1; });
        set(
            CURLOPT_OPENSOCKETFUNCTION, +[](void* self, curlsocktype, curl_sockaddr* address) noexcept {
                of(self).is_looking_up_ = false;
                return of(self).opened_.emplace_back(of(self).pool_->open_socket(*address));
            });
    }

    static curl_transfer& of(void* self) noexcept { return *static_cast<curl_transfer*>(self); }

    [[nodiscard]] async::time_point now() const noexcept { return setup().thread->context().now(); }

    bool may_look_up() {
        is_looking_up_ = pool_->usage().may_look_up(now());
        if (!is_looking_up_) {
            on_failure(upstream_failure::unreachable, "look-ups of its name are not being answered");
        }
        return is_looking_up_;
    }

    /// libcurl sends any request again if a pooled connection ends without an answer. With HTTP/2 it also
    /// does for a stream that the server has refused, which is safe, and which it reports as no error.
    bool may_send(int own_port) {
        const bool was_refused = pool_->is_http2(std::exchange(own_port_, own_port)) && error_[0] == '\0';
        if (std::exchange(sent_at_, now()) && !may_repeat(*setup().asked) && !was_refused) {
            on_failure(upstream_failure::broken, "the connection ended without an answer");
            return false;
        }
        return true;
    }

    bool take_line(std::string_view line) {
        constexpr std::size_t max_head_bytes = 65'536;
        head_bytes_ += line.size();
        if (head_bytes_ > max_head_bytes) {
            on_failure(upstream_failure::invalid, "the answer's head has more than 64 KiB");
            return false;
        }
        line = line.substr(0, line.find_first_of("\r\n"));
        if (has_head()) {  // It is a trailer.
            return true;
        }
        if (line.empty()) {
            return end_head();
        }
        if ((line[0] == ' ' || line[0] == '\t') && !received_.empty()) {
            received_.back().second.append(" ").append(trim(line));
        } else if (!line.starts_with("HTTP/")) {
            const std::string_view name = cut(line, ':');
            received_.emplace_back(name, trim(line));
        }
        return true;
    }

    bool end_head() {
        long code = 0;
        long version = 0;
        curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code);
        curl_easy_getinfo(easy_.get(), CURLINFO_HTTP_VERSION, &version);
        const text_pairs fields = std::exchange(received_, {});
        if (code >= 100 && code < 200 && code != 101) {
            return true;
        }
        if (code < 200 || code > 599) {
            on_failure(upstream_failure::invalid, "the answer has the status " + std::to_string(code));
            return false;
        }
        pool_->set_http2(own_port_, version == CURL_HTTP_VERSION_2_0);
        response head{static_cast<status>(code)};
        for (const auto& [name, value] : fields) {
            add_received_field(head, name, value);
        }
        on_head(std::move(head.remove_header("Content-Encoding")));
        return true;
    }

    std::size_t take_data(std::string_view piece) {
        if (is_full()) {
            paused_ |= CURLPAUSE_RECV;
            return CURL_WRITEFUNC_PAUSE;
        }
        return on_data(piece) ? piece.size() : CURL_WRITEFUNC_ERROR;
    }

    std::size_t give_data(std::span<char> room) noexcept {
        if (piece_ && piece_sent_ == piece_->size()) {
            paused_ |= CURLPAUSE_SEND;
            want_piece();
            return CURL_READFUNC_PAUSE;
        }
        const std::size_t size = piece_ ? piece_->copy(room.data(), room.size(), piece_sent_) : 0;
        piece_sent_ += size;
        return size;
    }

    void on_room() override { resume(CURLPAUSE_RECV); }

    void upload(std::optional<std::string>&& piece) override {
        piece_ = std::move(piece);
        piece_sent_ = 0;
        resume(CURLPAUSE_SEND);
    }

    /// It may call the callbacks, and so pause again.
    void resume(int direction) {
        if ((paused_ & direction) == 0 || has_ended()) {
            return;
        }
        paused_ &= ~direction;
        if (const CURLcode result = curl_easy_pause(easy_.get(), paused_); result != CURLE_OK) {
            on_done(result);
        }
    }

    void on_done(CURLcode result) noexcept override {
        if (result == CURLE_OK) {
            on_end();
        } else {
            on_failure(failure_for(result, sent_at_.has_value()),
                       error_[0] != '\0' ? error_.data() : curl_easy_strerror(result));
        }
    }

    std::shared_ptr<curl_pool> pool_;
    std::array<char, CURL_ERROR_SIZE> error_{};
    std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> lines_{nullptr, curl_slist_free_all};
    std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
    text_pairs received_;
    std::size_t head_bytes_ = 0;
    std::optional<std::string> piece_{""};  // Of a streamed body. Nothing once that has ended.
    std::size_t piece_sent_ = 0;
    int paused_ = 0;
    bool is_looking_up_ = false;
    std::vector<curl_socket_t> opened_;
    std::optional<async::time_point> sent_at_;
    int own_port_ = 0;  // Of the connection that it was last sent on.
};

/// One thread's pools for one upstream. One that is replaced ends with its last transfer.
class pool_pair {
public:
    /// With HTTP/2, libcurl goes on receiving for a stream that is not being read if the connection has
    /// others. So streams use HTTP/1.1, or else a pool each.
    [[nodiscard]] std::shared_ptr<curl_pool> choose(const transfer_setup& setup,
                                                    const std::shared_ptr<network_usage>& usage) {
        const connection_settings& wanted = setup.settings->connection;
        const auto make = [&](bool may_multiplex) {
            return std::make_shared<curl_pool>(*setup.thread, wanted, may_multiplex, usage);
        };
        if (setup.streams_answer && wanted.version == http_version::http2) {
            return make(true);
        }
        const bool may_multiplex =
            !setup.streams_answer && (wanted.version == http_version::http2 ||
                                      (wanted.version == http_version::negotiated && wanted.url.is_secure()));
        std::shared_ptr<curl_pool>& pool = may_multiplex ? multiplexed_ : serial_;
        if (!pool || pool->settings() != wanted || pool->seems_dead()) {
            pool = make(may_multiplex);
        }
        return pool;
    }

private:
    std::shared_ptr<curl_pool> multiplexed_;
    std::shared_ptr<curl_pool> serial_;
};

}  // namespace

std::unique_ptr<transfer> start_network_transfer(const transfer_setup& setup,
                                                 const std::shared_ptr<network_usage>& usage) {
    auto& pools = setup.thread->kept_for<pool_pair>(usage.get());
    return std::make_unique<curl_transfer>(setup, pools.choose(setup, usage));
}

}  // namespace sluice::detail
