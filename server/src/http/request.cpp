#include <algorithm>

#include <boost/core/demangle.hpp>
#include <fmt/format.h>

#include <sluice/server/http/request.hpp>
#include <sluice/server/problem.hpp>
#include <sluice/server/typed/argument.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "http/credentials.hpp"
#include "http/request_data.hpp"
#include "http/target.hpp"

namespace sluice {

using detail::request_data;

std::string_view request::method() const noexcept {
    return request_data::of(*this).method_name;
}

std::string_view request::target() const noexcept {
    return request_data::of(*this).target_text;
}

std::string request::path() const {
    return detail::percent_decode(request_data::of(*this).encoded_path);
}

std::string_view request::pattern() const noexcept {
    const detail::route_pattern* const matched = request_data::of(*this).matched_pattern;
    return matched ? matched->text() : std::string_view{};
}

std::string request::param_text(std::string_view name) const {
    const request_data& data = request_data::of(*this);
    if (const auto index = data.matched_pattern ? data.matched_pattern->index_of(name) : std::nullopt) {
        return detail::percent_decode(data.encoded_params[*index]);
    }
    throw std::logic_error{fmt::format("the pattern '{}' has no {{{}}}", pattern(), name)};
}

std::optional<std::string> request::query_text(std::string_view name, bool is_flag) const {
    std::optional<std::string> text;
    std::string_view rest = request_data::of(*this).encoded_query;
    while (const auto pair = detail::next_pair(rest)) {
        if (detail::decoded_texts{}.of(pair->name) == name) {
            text = is_flag && pair->is_bare ? "true" : detail::decode_form_text(pair->value);
            if (!is_flag || (!text->empty() && detail::bool_from_text(*text) != false)) {
                break;
            }
        }
    }
    return text;
}

text_pairs request::query() const {
    text_pairs pairs;
    std::string_view rest = request_data::of(*this).encoded_query;
    while (const auto pair = detail::next_pair(rest)) {
        pairs.emplace_back(detail::decode_form_text(pair->name), detail::decode_form_text(pair->value));
    }
    return pairs;
}

std::optional<std::string_view> request::header(std::string_view name) const {
    for (const field& each : headers()) {
        if (detail::equals_ignoring_case(each.name, name)) {
            return each.value;
        }
    }
    detail::expect_not_withheld(*this, name);
    return std::nullopt;
}

std::span<const field> request::headers() const noexcept {
    return request_data::of(*this).fields;
}

std::string_view request::body() const noexcept {
    return request_data::of(*this).content.view();
}

std::string request::client_address() const {
    return request_data::of(*this).peer->address.text();
}

std::string_view request::client_subject() const noexcept {
    const auto& subject = request_data::of(*this).peer->subject;
    return subject ? std::string_view{subject->text} : std::string_view{};
}

void request::attach_erased(const detail::attachment_kind& kind, std::shared_ptr<const void> value) {
    static_cast<request_data&>(*this).attachments.push_back({&kind, std::move(value)});
}

const void* request::find_erased(const detail::attachment_kind& kind) const {
    const request_data& data = request_data::of(*this);
    const auto found = std::find_if(data.attachments.rbegin(), data.attachments.rend(),
                                    [&](const auto& each) { return *each.kind->type == *kind.type; });
    if (found != data.attachments.rend()) {
        return found->value.get();
    }
    for (const auto& each : data.serialized_attachments) {
        if (each.type_name == kind.type->name() ||
            (!kind.stable_name.empty() && each.type_name == kind.stable_name)) {
            if (!each.bytes || !kind.from_bytes) {
                throw std::logic_error{detail::not_serializable_reason(*kind.type)};
            }
            const auto decode = [&] {
                return std::make_unique<std::shared_ptr<const void>>(kind.from_bytes(*each.bytes));
            };
            return each.value.get(decode).get();
        }
    }
    return nullptr;
}

std::string detail::not_serializable_reason(const std::type_info& attached) {
    return fmt::format(
        "it uses the attached {0}, which cannot travel to a worker process. Give it the members "
        "`std::string to_bytes() const` and `static {0} from_bytes(std::string_view)`",
        boost::core::demangle(attached.name()));
}

void detail::report_unattached(const std::type_info& type) {
    throw std::logic_error{fmt::format("it takes attached<{}>, which no middleware has attached",
                                       boost::core::demangle(type.name()))};
}

std::string_view request::backend() const noexcept {
    return request_data::of(*this).backend_label;
}

std::stop_token request::stop_token() const noexcept {
    return request_data::of(*this).context.cancel.existing_token(detail::stop_scope::handler);
}

stop_reason request::stop_reason() const noexcept {
    return request_data::of(*this).context.cancel.reason();
}

std::optional<std::chrono::steady_clock::time_point> request::deadline() const noexcept {
    const async::time_point due = request_data::of(*this).context.deadline;
    return due == detail::no_deadline ? std::nullopt : std::optional{due};
}

void request::refuse(std::string_view kind, std::string_view name, std::string_view expected) {
    throw problem{status::bad_request, fmt::format("the {} '{}' must be {}", kind, name, expected)};
}

std::optional<bool> detail::bool_from_text(std::string_view text) noexcept {
    if (list_contains("true,1,on,yes", text)) {
        return true;
    }
    if (list_contains("false,0,off,no", text)) {
        return false;
    }
    return std::nullopt;
}

}  // namespace sluice
