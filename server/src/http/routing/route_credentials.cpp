#include "http/routing/route_credentials.hpp"

#include <algorithm>

#include <boost/json/parse.hpp>

#include <sluice/settings/detail/nearest.hpp>

#include "http/credentials.hpp"
#include "http/request_data.hpp"
#include "http/target.hpp"

namespace sluice::detail {

bool is_credential_for(const route& target, std::string_view name) {
    return is_credential(name) || (!target.credential_fields.empty() &&
                                   std::ranges::count(target.credential_fields, fold_name(name)) > 0);
}

std::vector<std::string> fields_of_security_schemes(const route_description& described) {
    std::vector<std::string> names;
    for (const auto& [title, text] : described.security) {
        boost::system::error_code failure;
        const boost::json::value scheme = boost::json::parse(text, failure);
        const boost::json::value* const name = scheme.find_pointer("/name", failure);
        if (name && name->is_string()) {
            names.push_back(fold_name(name->get_string()));
        }
    }
    return names;
}

std::vector<std::string> credentials_beside_query(const route& target, const request& req) {
    std::vector<std::string> all;
    for (const auto& [name, value] : req.headers()) {
        if (is_credential_for(target, name)) {
            all.push_back(fold_name(name).append(": ").append(value));
        }
    }
    if (!req.client_subject().empty()) {
        all.emplace_back(req.client_subject());
    }
    return all;
}

std::vector<std::string> credentials_in_query(const request& req) {
    std::vector<std::string> all;
    for (std::string_view rest = request_data::of(req).encoded_query; const auto pair = next_pair(rest);) {
        decoded_texts decoded;
        if (const std::string_view name = decoded.of(pair->name); is_credential(name)) {
            all.emplace_back(name).append("=").append(decoded.of(pair->value));
        }
    }
    return all;
}

}  // namespace sluice::detail
