#include "websocket/codec.hpp"

#include <algorithm>

#include <boost/beast/websocket/stream.hpp>

#include "basics/utf8.hpp"
#include "http/field_lists.hpp"
#include "websocket/memory_stream.hpp"

namespace sluice::detail {

namespace beast = boost::beast;

// Beast finds these two by argument-dependent lookup.
// NOLINTBEGIN(misc-use-internal-linkage)
template <class Handler>
void async_teardown(beast::role_type, memory_stream& stream, Handler&& handler) {
    stream.end_output();
    stream.get_executor().execute(
        [handler = std::forward<Handler>(handler)]() mutable { handler(beast::error_code{}); });
}

void beast_close_socket(memory_stream& stream) noexcept {
    stream.end_output();
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

constexpr std::size_t plain_window_bytes = 16'384;
/// Beast 1.81 loses its place in the compressed stream if a read fills its buffer near a message's end. One
/// read inflates at most 3 KiB, by at most 1032 times, so this never fills. Pages that stay unused cost
/// nothing.
constexpr std::size_t inflating_window_bytes = 4'194'304;

std::string_view without_partial_character(std::string_view text) noexcept {
    std::size_t last = std::max<std::size_t>(text.size(), 1) - 1;
    while (last > 0 && (static_cast<unsigned char>(text[last]) & 0xC0U) == 0x80U) {
        --last;
    }
    return text.empty() || utf8_length(text.substr(last)) > 0 ? text : text.substr(0, last);
}

/// Beast would agree to a window of 8 bits, and then use a larger one.
bool asks_for_smallest_window(std::string_view offers) {
    for (const auto& offer : beast::http::ext_list{offers}) {
        for (const auto& [name, value] : offer.second) {
            if (beast::iequals(name, "server_max_window_bits") && value == "8") {
                return true;
            }
        }
    }
    return false;
}

websocket_close close_for_fault(const beast::error_code& fault) {
    using beast::websocket::error;
    if (fault == error::message_too_big) {
        return {.code = websocket_close::too_big};
    }
    return {.code = fault == error::bad_frame_payload ? websocket_close::bad_data
                                                      : websocket_close::protocol_error};
}

}  // namespace

/// Only reads use Beast's asynchronous API. A write to memory completes at once, so it never overlaps a read.
class websocket_codec::impl {
public:
    impl(boost::asio::io_context& context, const websocket_options& options) : stream{context} {
        // Beast takes 0 as no limit.
        const std::size_t max_message = std::max<std::size_t>(options.max_message, 1);
        stream.read_message_max(max_message);
        stream.auto_fragment(false);
        beast::websocket::permessage_deflate deflate;
        deflate.server_enable = options.compress;
        deflate.server_max_window_bits = 12;
        deflate.compLevel = 3;
        stream.set_option(deflate);
    }

    void expect_compression() noexcept {
        window_bytes_ = std::min(stream.read_message_max(), inflating_window_bytes) + 1;
    }

    std::optional<websocket_message> read(std::string_view& input) {
        while (!ending) {
            if (wire().is_idle()) {
                // Between messages no buffer is allocated, so the read is empty and completes at the next
                // message's header. Beast cannot take a null pointer, even for zero bytes.
                stream.async_read_some(
                    window_ ? boost::asio::buffer(window_.get(), window_bytes_)
                            : boost::asio::buffer(message_.data(), 0),
                    [this](beast::error_code fault, std::size_t size) { on_read(fault, size); });
            }
            wire().feed(input);
            if (!wire().is_idle() || ending) {
                break;
            }
            if (stream.is_message_done()) {
                return take_message();
            }
            if (!window_) {
                window_ = std::make_unique_for_overwrite<window>(window_bytes_);
            }
        }
        return std::nullopt;
    }

    /// Writes the close frame by hand. Beast's own close starts a second read, which drops messages and must
    /// be awaited.
    void close(const websocket_close& why) {
        constexpr std::size_t max_reason_bytes = 123;
        const std::string_view reason =
            without_partial_character(std::string_view{why.reason}.substr(0, max_reason_bytes));
        const std::array head{'\x88', static_cast<char>(2 + reason.size()), static_cast<char>(why.code >> 8U),
                              static_cast<char>(why.code)};
        wire().append({head.data(), head.size()});
        wire().append(reason);
        wire().end_output();
    }

    [[nodiscard]] std::size_t partial_bytes() const noexcept { return message_.size() + window_used_; }
    void drop_partial() noexcept {
        std::string{}.swap(message_);
        window_.reset();
        window_used_ = 0;
    }

    memory_stream& wire() noexcept { return stream.next_layer(); }

    beast::websocket::stream<memory_stream> stream;
    std::optional<websocket_close> ending;
    bool is_at_fault = false;

private:
    using window = char[];  // NOLINT(modernize-avoid-c-arrays): the one way to get uncleared room

    void on_read(const beast::error_code& fault, std::size_t size) {
        if (fault == beast::websocket::error::closed) {
            const beast::websocket::close_reason& given = stream.reason();
            end({.code = given ? given.code : websocket_close::no_code,
                 .reason = {given.reason.data(), given.reason.size()}});
        } else if (fault) {
            is_at_fault = true;
            end(close_for_fault(fault));
        } else if (size > 0) {
            message_.append(window_.get(), size);
            window_used_ = std::max(window_used_, size);
        }
    }

    std::optional<websocket_message> take_message() {
        window_.reset();
        window_used_ = 0;
        std::string data = std::exchange(message_, {});
        if (stream.got_binary()) {
            return websocket_message::binary(std::move(data));
        }
        // Beast misses a truncated UTF-8 character if the final frame is empty.
        if (without_partial_character(data).size() < data.size()) {
            end({.code = websocket_close::bad_data});
            return std::nullopt;
        }
        return data;
    }

    void end(websocket_close why) {
        close(why);  // Unless Beast has done so.
        ending = std::move(why);
    }

    std::unique_ptr<window> window_;
    std::size_t window_bytes_ = plain_window_bytes;
    std::size_t window_used_ = 0;
    std::string message_;
};

websocket_codec::websocket_codec(boost::asio::io_context& context, const websocket_options& options)
    : impl_{std::make_unique<impl>(context, options)} {}

websocket_codec::~websocket_codec() = default;

void websocket_codec::accept(const request& handshake, response& answer) {
    using beast::http::field;
    using decorator = beast::websocket::stream_base::decorator;

    beast::http::request<beast::http::empty_body> asked{beast::http::verb::get, "/", 11};
    asked.set(field::host, "");
    asked.set(field::connection, "upgrade");
    asked.set(field::upgrade, "websocket");
    asked.set(field::sec_websocket_version, "13");
    asked.set(field::sec_websocket_key, handshake.header("Sec-WebSocket-Key").value_or(""));
    constexpr std::size_t max_offer_bytes = 4096;  // Beast throws at a field of 64 KiB.
    if (const std::string offers = combined_value(handshake.headers(), "Sec-WebSocket-Extensions");
        offers.size() <= max_offer_bytes && !asks_for_smallest_window(offers)) {
        asked.set(field::sec_websocket_extensions, offers);
    }

    // The decorator is called only during `accept`.
    impl_->stream.set_option(decorator{[this, &answer](beast::websocket::response_type& given) {
        answer.set_header("Sec-WebSocket-Accept", given[field::sec_websocket_accept]);
        if (const std::string_view agreed = given[field::sec_websocket_extensions]; !agreed.empty()) {
            answer.set_header("Sec-WebSocket-Extensions", agreed);
            impl_->expect_compression();
            compresses_ = true;
        }
    }});
    impl_->stream.accept(asked);
    std::ignore = take_output();
}

std::optional<websocket_message> websocket_codec::read(std::string_view& input) {
    return impl_->read(input);
}

const std::optional<websocket_close>& websocket_codec::ending() const noexcept {
    return impl_->ending;
}

bool websocket_codec::is_at_fault() const noexcept {
    return impl_->is_at_fault;
}

std::size_t websocket_codec::partial_bytes() const noexcept {
    return impl_->partial_bytes();
}

void websocket_codec::drop_partial() noexcept {
    impl_->drop_partial();
}

void websocket_codec::write(std::string_view part, bool is_binary, bool is_last) {
    beast::error_code too_late;
    impl_->stream.binary(is_binary);
    impl_->stream.write_some(is_last, boost::asio::const_buffer{part.data(), part.size()}, too_late);
}

void websocket_codec::ping() {
    beast::error_code too_late;
    impl_->stream.ping({}, too_late);
}

void websocket_codec::close(const websocket_close& why) {
    impl_->close(why);
}

std::string websocket_codec::take_output() noexcept {
    return impl_->wire().take_output();
}

}  // namespace sluice::detail
