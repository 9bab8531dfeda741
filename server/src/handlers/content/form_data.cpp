#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/detail/read_ahead.hpp>
#include <sluice/server/http/form_data.hpp>
#include <sluice/server/problem.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/content/charset.hpp"
#include "handlers/content/disposition.hpp"
#include "handlers/content/multipart.hpp"
#include "handlers/content/parameters.hpp"
#include "http/request_data.hpp"
#include "http/target.hpp"
#include "plumbing/utf8.hpp"

namespace sluice {

namespace {

constexpr const char* urlencoded_type = "application/x-www-form-urlencoded";
constexpr const char* multipart_type = "multipart/form-data";

/// Limits how much of a form is copied into memory, even if the route raises `max_body` for large files.
class form_allowance {
public:
    explicit form_allowance(const detail::limits& bounds) noexcept
        : max_parts_{bounds.form_parts},
          max_text_bytes_{std::max<std::uint64_t>(bounds.body_bytes, bounds.body_memory_bytes)} {}

    void count_part() {
        if (++parts_ > max_parts_) {
            throw problem{status::content_too_large,
                          fmt::format("the form has more than {} parts (limits.form_parts)", max_parts_)};
        }
    }

    void count_text(std::size_t bytes) {
        text_bytes_ += bytes;
        if (text_bytes_ > max_text_bytes_) {
            throw problem{
                status::content_too_large,
                fmt::format("apart from its files, the form is longer than {} bytes (limits.body_bytes)",
                            max_text_bytes_)};
        }
    }

private:
    std::size_t max_parts_;
    std::uint64_t max_text_bytes_;
    std::size_t parts_ = 0;
    std::uint64_t text_bytes_ = 0;
};

/// The charset of the form's Content-Type, or else that of a field `_charset_` (RFC 7578, section 4.6). `own`
/// has the charset of each field of a multipart form that has one itself.
void apply_charsets(form_data& form, std::string_view type, const std::vector<std::string>& own = {}) {
    const auto field = std::ranges::find(form.fields, "_charset_", &text_pairs::value_type::first);
    const std::string common =
        detail::find_parameter(type, "charset").value_or(field == form.fields.end() ? "" : field->second);
    for (std::size_t index = 0; auto& [name, value] : form.fields) {
        detail::convert_to_utf_8(name, common);
        detail::convert_to_utf_8(value, index < own.size() && !own[index].empty() ? own[index] : common);
        ++index;
    }
    for (upload& each : form.files) {
        // A name that came as `filename*` is UTF-8 already.
        if (std::string name = each.filename(); detail::utf8_prefix_length(name) < name.size()) {
            detail::convert_to_utf_8(name, common);
            each = {each.field(), std::move(name), each.content_type(), each.bytes()};
        }
    }
}

/// Keeps the folders of a name that stays below whatever folder it is put into, as when a user uploads a
/// whole one. Of any other name, it keeps the last part.
std::string harmless_file_name(std::string name) {
    std::erase(name, '\0');
    std::string path = '/' + name + '/';
    std::ranges::replace(path, '\\', '/');
    if (path.starts_with("//") || path.find(":/") == 2 || detail::has_segment(name, "..")) {
        name.erase(0, name.find_last_of("/\\") + 1);
    }
    return name == ".." ? "" : name;
}

form_data read_urlencoded(std::string_view text, std::string_view type, form_allowance allowance) {
    allowance.count_text(text.size());
    form_data form;
    while (const auto pair = detail::next_pair(text)) {
        allowance.count_part();
        form.fields.emplace_back(detail::decode_form_text(pair->name), detail::decode_form_text(pair->value));
    }
    apply_charsets(form, type);
    return form;
}

void add_part(form_data& form, detail::multipart_part part, form_allowance& allowance) {
    allowance.count_part();
    allowance.count_text(part.disposition.size() + part.content_type.size());
    if (part.disposition.empty() && part.content.empty()) {
        return;  // .NET writes a form without parts like this.
    }
    auto [name, filename] = detail::disposition{part.disposition};
    if (!name) {
        throw problem{status::bad_request, "a part of the form has no Content-Disposition with a name"};
    }
    if (detail::list_contains("base64,quoted-printable", part.transfer_encoding)) {
        throw problem{status::bad_request,
                      "a part of the form has a Content-Transfer-Encoding; send its bytes as they are"};
    }
    if (!filename) {
        allowance.count_text(part.content.size());
        form.fields.emplace_back(std::move(*name), part.content);
    } else if (!filename->empty() || !part.content.empty()) {
        form.files.emplace_back(std::move(*name), harmless_file_name(std::move(*filename)),
                                std::move(part.content_type), part.content);
    }
}

form_data read_multipart(const detail::request_data& req, std::string_view type) {
    detail::multipart_reader reader{req.content, detail::find_parameter(type, "boundary").value_or(""),
                                    req.bounds->header_bytes};
    form_allowance allowance{*req.bounds};
    form_data form;
    std::vector<std::string> charsets;
    while (std::optional<detail::multipart_part> part = reader.next()) {
        const std::string charset = detail::find_parameter(part->content_type, "charset").value_or("");
        add_part(form, std::move(*part), allowance);
        charsets.resize(form.fields.size(), charset);
    }
    apply_charsets(form, type, charsets);
    return form;
}

}  // namespace

form_data form_data::from_request(const request& req) {
    if (const auto ahead = detail::take_read_ahead<form_data>(req)) {
        return std::move(*ahead);
    }
    const std::string_view type = req.header("Content-Type").value_or("");
    const bool is_multipart = detail::has_kind(type, multipart_type);
    // Some clients give a form without entries neither a body nor a type.
    if (req.body().empty() && (type.empty() || is_multipart)) {
        return {};
    }
    if (!is_multipart && !detail::has_kind(type, urlencoded_type)) {
        throw problem{status::unsupported_media_type,
                      fmt::format("the Content-Type must be {} or {}", urlencoded_type, multipart_type)};
    }
    if (detail::list_contains("gzip,deflate,br,zstd", req.header("Content-Encoding").value_or(""))) {
        throw problem{status::unsupported_media_type, "a form cannot have a Content-Encoding"};
    }
    const detail::request_data& data = detail::request_data::of(req);
    return is_multipart ? read_multipart(data, type)
                        : read_urlencoded(req.body(), type, form_allowance{*data.bounds});
}

void form_data::describe(route_description& route) {
    route.needs.read_ahead = detail::read_argument<form_data>;
    for (const char* const type : {urlencoded_type, multipart_type}) {
        route.bodies.push_back({type, R"({"type":"object"})"});
    }
    route.answers[status::bad_request];
    route.answers[status::unsupported_media_type];
}

upload upload::from_request(const request& req) {
    if (const auto ahead = detail::take_read_ahead<upload>(req)) {
        return std::move(*ahead);
    }
    const std::string_view type = req.header("Content-Type").value_or("");
    if (!detail::has_kind(type, multipart_type)) {
        const detail::disposition names{req.header("Content-Disposition").value_or("")};
        return {{}, harmless_file_name(names.filename.value_or("")), std::string{type}, req.body()};
    }
    std::vector<upload> files = form_data::from_request(req).files;
    if (files.size() != 1) {
        throw problem{status::bad_request,
                      fmt::format("the form must have one file, which is a part with a filename, but has {}",
                                  files.size())};
    }
    return std::move(files.front());
}

void upload::describe(route_description& route) {
    route.needs.read_ahead = detail::read_argument<upload>;
    route.bodies.push_back({multipart_type, R"({"type":"object","required":["file"],)"
                                            R"("properties":{"file":{"type":"string","format":"binary"}}})"});
    route.bodies.push_back({"application/octet-stream", detail::bytes_schema});
    route.answers[status::bad_request];
}

}  // namespace sluice
