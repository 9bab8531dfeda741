#include <algorithm>

#include <fmt/format.h>

#include <sluice/middleware/compression.hpp>
#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/middleware/encoded_body.hpp"
#include "handlers/middleware/encoded_once.hpp"
#include "http/field_lists.hpp"
#include "http/response_access.hpp"
#include "plumbing/bulk_queue.hpp"

namespace sluice::detail {
namespace {

constexpr std::array known_codings{&zstd_coding, &brotli_coding, &gzip_coding};

const content_coding* coding_named(std::string_view name) {
    const auto* const found = std::ranges::find(known_codings, name, &content_coding::name);
    if (found == known_codings.end()) {
        throw config_error{
            fmt::format("compression: there is no coding '{}'; use 'zstd', 'br' or 'gzip'", name)};
    }
    if (!(*found)->make_encoder) {
        throw config_error{
            fmt::format("compression: sluice was built without '{}'; configure it with -D{}=ON", name,
                        (*found)->build_option)};
    }
    return *found;
}

std::vector<const content_coding*> offered_codings(const std::vector<std::string>& names) {
    std::vector<const content_coding*> offered;
    if (names.empty()) {
        std::ranges::copy_if(known_codings, std::back_inserter(offered), &content_coding::make_encoder);
    } else {
        std::ranges::transform(names, std::back_inserter(offered), coding_named);
    }
    if (offered.empty()) {
        throw config_error{fmt::format(
            "compression: sluice was built without any coding; configure it with -D{}=ON or -D{}=ON",
            gzip_coding.build_option, brotli_coding.build_option)};
    }
    return offered;
}

bool type_compresses(std::string_view content_type) {
    constexpr std::string_view others =
        "application/javascript, application/json, application/toml, application/wasm, application/x-ndjson,"
        "application/xml, application/yaml, font/otf, font/ttf, image/bmp, image/vnd.microsoft.icon,"
        "image/x-icon";
    const std::string_view type = trim(cut(content_type, ';'));
    const std::size_t plus = type.rfind('+');
    return equals_ignoring_case(type.substr(0, type.find('/')), "text") || list_contains(others, type) ||
           (plus != std::string_view::npos && list_contains("+json, +xml, +yaml", type.substr(plus)));
}

/// The response's ETag made weak, as compression changes the bytes. Nothing if it is absent or already weak.
std::optional<std::string> weakened_etag(const response& answer) {
    const std::optional<std::string_view> tag = answer.header("ETag");
    return tag && !tag->starts_with("W/") ? std::optional{fmt::format("W/{}", *tag)} : std::nullopt;
}

/// A 304 refreshes the client's cached response, so its Vary and ETag must match that response's.
void match_cached_answer(response& answer, const request& req) {
    add_vary(answer, "Accept-Encoding");
    if (const std::optional<std::string> weak = weakened_etag(answer);
        weak && combined_value(req.headers(), "If-None-Match").find(*weak) != std::string::npos) {
        answer.set_header("ETag", *weak);
    }
}

/// A page of another site can have a browser send its user's cookies with text of the page's choice, and
/// learn a secret in the answer from the compressed sizes (BREACH). No such page can add a bearer token.
bool could_reveal_secret(const request& req) {
    std::string_view authorization = req.header("Authorization").value_or("");
    const bool is_sent_unasked =
        req.header("Cookie") || !req.client_subject().empty() ||
        (!authorization.empty() && !equals_ignoring_case(cut(authorization, ' '), "Bearer"));
    return is_sent_unasked && is_from_another_site(req);
}

class compression_layer {
public:
    explicit compression_layer(const compression_options& options)
        : offered_{offered_codings(options.codings)}, level_{options.level}, min_bytes_{options.min_bytes} {
        if (level_ < 1 || level_ > 9) {
            throw config_error{fmt::format("compression: .level is {}; give one from 1 to 9", level_)};
        }
    }

    task<response> operator()(request& req, next rest) const {
        response answer = co_await rest();
        if (answer.code() == status::not_modified) {
            match_cached_answer(answer, req);
        } else if (answer.code() == status::partial_content) {
            add_vary(answer, "Accept-Encoding");  // As the full response would.
        } else if (is_worth_compressing(answer)) {
            add_vary(answer, "Accept-Encoding");
            co_await compress(answer, request_data::of(req));
        }
        co_return answer;
    }

private:
    [[nodiscard]] bool is_worth_compressing(response& answer) const {
        const body_source* const source = response_access::source(answer).get();
        const std::uint64_t size = source ? source->length.value_or(min_bytes_) : answer.body().size();
        const bool has_events = source && source->heartbeat;
        return size >= min_bytes_ && !has_events && answer.code() != status::no_content &&
               answer.code() != status::reset_content && !answer.header("Content-Encoding") &&
               type_compresses(answer.header("Content-Type").value_or("")) &&
               !list_contains(combined_value(answer.headers(), "Cache-Control"), "no-transform");
    }

    /// Null if the client would rather have none.
    [[nodiscard]] const content_coding* choose(std::string_view accepted) const {
        const bool names_zstd = !std::ranges::search(accepted, zstd_coding.name, {}, to_lower).empty();
        const auto weight = [&](const content_coding* each) {
            // Many clients that send `*` are older than zstd.
            return each == &zstd_coding && !names_zstd ? 0 : weight_of_coding(each->name, accepted);
        };
        const content_coding* const best = std::ranges::max(offered_, {}, weight);
        return weight(best) > 0 && weight(best) >= weight_of_coding("identity", accepted) ? best : nullptr;
    }

    task<> compress(response& answer, const request_data& req) const {
        const content_coding* const coding =
            could_reveal_secret(req) ? nullptr : choose(combined_value(req.headers(), "Accept-Encoding"));
        if (!coding) {
            co_return;
        }
        if (const auto& shared = response_access::shared(answer)) {
            std::shared_ptr<const shared_body> encoded =
                co_await encode_once(shared_body::of(*shared), req, *coding, level_);
            if (!encoded) {
                co_return;
            }
            response_access::share(answer, std::move(encoded));
        } else {
            if (is_encoded_at_once(answer, req, *coding, level_)) {
                co_await bulk_queue::slice{*req.bulk};
            }
            if (!encode_body(answer, req, *coding, level_)) {
                co_return;
            }
        }
        answer.add_header("Content-Encoding", coding->name);
        answer.remove_header("Accept-Ranges");  // Ranges count the bytes of the original.
        if (const std::optional<std::string> weak = weakened_etag(answer)) {
            answer.set_header("ETag", *weak);
        }
    }

    std::vector<const content_coding*> offered_;
    int level_;
    std::size_t min_bytes_;
};

}  // namespace
}  // namespace sluice::detail

sluice::middleware sluice::compression(const compression_options& options) {
    return detail::compression_layer{options};
}
