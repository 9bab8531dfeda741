#include <array>
#include <cctype>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <sodium.h>

#include "routes.hpp"

namespace reference {
namespace {

using namespace sluice::literals;
using sluice::request;
using sluice::response;

class sha256 {
public:
    sha256() noexcept { ::crypto_hash_sha256_init(&state_); }

    sha256& add(std::string_view bytes) noexcept {
        ::crypto_hash_sha256_update(&state_, reinterpret_cast<const unsigned char*>(bytes.data()),
                                    bytes.size());
        return *this;
    }

    std::string finish() {
        std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
        std::array<char, 2 * digest.size() + 1> hex{};
        ::crypto_hash_sha256_final(&state_, digest.data());
        return ::sodium_bin2hex(hex.data(), hex.size(), digest.data(), digest.size());
    }

private:
    crypto_hash_sha256_state state_{};
};

/// For a document with a client's text in it, which Boost.JSON checks for UTF-8 only when it parses.
response checked_json(const boost::json::object& document) {
    std::string text = boost::json::serialize(document);
    boost::system::error_code error;
    boost::json::parse(text, error);
    if (error) {
        return sluice::problem{sluice::status::bad_request, "the request has text that is not UTF-8"};
    }
    return {std::move(text), sluice::media::json};
}

boost::json::array json_pairs(const sluice::text_pairs& pairs) {
    boost::json::array list;
    for (const auto& [name, value] : pairs) {
        list.push_back(boost::json::array{name, value});
    }
    return list;
}

response inspect(const request& req) {
    sluice::text_pairs headers;
    for (const auto& [name, value] : req.headers()) {
        for (char& letter : headers.emplace_back(name, value).first) {
            letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
        }
    }
    return checked_json({{"method", req.method()},
                         {"rest", req.param("rest")},
                         {"query", json_pairs(req.query())},
                         {"headers", json_pairs(headers)},
                         {"cookies", json_pairs(req.cookies())},
                         {"body_bytes", req.body().size()}});
}

response show_form(const sluice::form_data& form) {
    boost::json::array files;
    for (const sluice::upload& each : form.files) {
        files.push_back(boost::json::object{{"field", each.field()},
                                            {"filename", each.filename()},
                                            {"content_type", each.content_type()},
                                            {"bytes", each.bytes().size()},
                                            {"sha256", sha256{}.add(each.bytes()).finish()}});
    }
    return checked_json({{"fields", json_pairs(form.fields)}, {"files", std::move(files)}});
}

sluice::task<response> digest_upload(sluice::body_stream body) {
    sha256 digest;
    std::uint64_t bytes = 0;
    for (auto piece = co_await body.next(); piece; piece = co_await body.next()) {
        digest.add(*piece);
        bytes += piece->size();
    }
    const boost::json::object document{{"bytes", bytes}, {"sha256", digest.finish()}};
    co_return response{boost::json::serialize(document), sluice::media::json};
}

response stream_lines(const request& req) {
    return sluice::stream(
        [left = req.param<std::uint64_t>("n")]() mutable -> std::optional<std::string> {
            if (left-- == 0) {
                return std::nullopt;
            }
            return std::string(1023, 'x') + '\n';
        },
        sluice::media::text);
}

response count_events(const request& req) {
    return sluice::event_stream([count = req.query<std::uint64_t>("count").value_or(0),
                                 data = req.query("data").value_or(""),
                                 sent = std::uint64_t{0}]() mutable -> std::optional<sluice::event> {
        if (sent == count) {
            return std::nullopt;
        }
        return sluice::event{.data = data, .id = std::to_string(++sent)};
    });
}

}  // namespace

void add_content_routes(sluice::app& app) {
    if (::sodium_init() < 0) {
        throw std::runtime_error{"libsodium cannot start"};
    }
    app.route("GET, POST, PUT, PATCH, DELETE", "/inspect/{rest...}", inspect);
    app.post("/form", show_form);
    app.post("/upload", {.max_body = 8_GiB}, digest_upload);
    app.get("/stream/{n}", stream_lines);
    app.get("/heavy/stream/{n}", {.executor = "default"}, stream_lines);
    app.get("/events", count_events);
    app.get("/static/{path...}",
            sluice::static_files(app.settings().path("reference.static_root", "public")));
}

}  // namespace reference
