#include "dispatch/job_format.hpp"

#include <algorithm>

#include <sluice/server/detail/from_text.hpp>

#include "http/credentials.hpp"
#include "http/method.hpp"
#include "http/response_access.hpp"
#include "http/target.hpp"

namespace sluice::detail {
namespace {

void pack_fields(packer& out, std::span<const field> all) {
    out.number(all.size());
    for (const auto& [name, value] : all) {
        out.text(name).text(value);
    }
}

void pack_attachment(packer& out, std::string_view name, std::optional<std::string_view> value) {
    out.text(name).flag(value.has_value()).text(value.value_or(""));
}

void pack_attachments(packer& out, const request_data& req, std::string_view withheld) {
    std::vector<const request_data::serialized_attachment*> oldest_first;
    for (const auto& each : req.serialized_attachments) {
        oldest_first.insert(oldest_first.begin(), &each);
    }
    out.number(oldest_first.size() + req.attachments.size() + (withheld.empty() ? 0 : 1));
    if (!withheld.empty()) {
        pack_attachment(out, withheld_fields, withheld);
    }
    for (const auto* each : oldest_first) {
        pack_attachment(out, each->type_name, each->bytes);
    }
    for (const auto& [kind, value, layer] : req.attachments) {
        const std::string serialized = kind->to_bytes ? kind->to_bytes(value.get()) : "";
        pack_attachment(out, kind->stable_name.empty() ? kind->type->name() : kind->stable_name,
                        kind->to_bytes ? std::optional<std::string_view>{serialized} : std::nullopt);
    }
}

}  // namespace

void pack_request_head(packer& out, const request_data& req, const field_filter& omits) {
    out.text(req.method_name);
    out.text(req.target_text);
    out.text(req.client_address());
    out.text(req.client_subject());
    out.text(req.context.trace_tag);
    out.number(req.encoded_params.size());
    for (const std::string_view param : req.encoded_params) {
        out.text(param);
    }
    if (!omits) {
        pack_fields(out, req.fields);
        pack_attachments(out, req, {});
        return;
    }
    std::vector<field> kept = req.fields;
    std::string withheld;
    std::erase_if(kept, [&](const field& each) {
        const bool is_omitted = omits(each.name);
        withheld += is_omitted ? std::string{each.name} + ',' : "";
        return is_omitted;
    });
    pack_fields(out, kept);
    pack_attachments(out, req, withheld);
}

std::optional<std::string> pack_request(const request_data& req, std::size_t max_bytes) {
    packer out;
    pack_request_head(out, req);
    if (out.bytes.size() + packed_number_bytes + req.body().size() > max_bytes) {
        return std::nullopt;
    }
    out.text(req.body());
    return std::move(out.bytes);
}

void unpack_request_head(unpacker& in, request_data& into) {
    into.method_name = known_method(in.text());
    into.target_text = in.text();
    if (into.method_name.empty() || !split_target(into)) {
        throw undecodable{};
    }
    into.own_peer = {.address = ip_address::parse(in.text()).value_or(ip_address{})};
    into.own_peer.subject = new certificate_subject{in.text()};
    into.peer = &into.own_peer;
    into.context.trace_tag = in.text();
    for (std::size_t left = in.number(); left > 0; --left) {
        into.encoded_params.push_back(in.text());
    }
    into.fields.reserve(16);
    for (std::size_t left = in.number(); left > 0; --left) {
        into.fields.push_back({in.text(), in.text()});
    }
    for (std::size_t left = in.number(); left > 0; --left) {
        auto& added = into.serialized_attachments.emplace_front();
        added.type_name = in.text();
        const bool travels = in.flag();
        if (const std::string_view value = in.text(); travels) {
            added.bytes = value;
        }
    }
}

std::string_view unpack_request(std::string_view bytes, request_data& into) {
    unpacker in{bytes};
    unpack_request_head(in, into);
    return in.last_text();
}

std::string pack_response(const response& answer) {
    packer out;
    out.bytes.reserve(128 + response_access::field_lines(answer).size() + answer.body().size());
    out.number(static_cast<std::size_t>(answer.code()));
    out.flag(response_access::closes(answer));
    std::vector<field> fields = answer.headers();
    if (response_access::lacks_body(answer) && !answer.header("Content-Length")) {
        fields.push_back({"Content-Length", ""});
    }
    pack_fields(out, fields);
    out.text(answer.body());
    return std::move(out.bytes);
}

status status_of_packed_response(std::string_view bytes) {
    return static_cast<status>(std::min<std::size_t>(unpacker{bytes}.number(), UINT16_MAX));
}

response unpack_response(std::string_view bytes) {
    response answer{status_of_packed_response(bytes)};
    unpacker in{bytes.substr(packed_number_bytes)};
    if (in.flag()) {
        answer.add_header("Connection", "close");
    }
    std::optional<std::string> absent_length;
    for (std::size_t left = in.number(); left > 0; --left) {
        const field each{in.text(), in.text()};
        answer.add_header(each.name, each.value);
        if (each.name == "Content-Length") {
            absent_length = each.value;
        }
    }
    answer.set_body(std::string{in.last_text()});
    if (absent_length && answer.body().empty()) {
        describe_absent_body(answer, from_text<std::uint64_t>(std::move(*absent_length)));
    }
    return answer;
}

}  // namespace sluice::detail
