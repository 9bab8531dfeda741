#include "http/routing/route_credentials.hpp"

#include <algorithm>

#include <sluice/server/detail/json_writer.hpp>
#include <sluice/settings/detail/nearest.hpp>

#include "http/credentials.hpp"
#include "http/request_data.hpp"
#include "http/target.hpp"

namespace sluice::detail {

bool is_credential_for(const route& target, std::string_view name) {
    return is_credential(name) ||
           std::ranges::any_of(target.description.security, [name](const auto& scheme) {
               return fold_name(scheme.second).find(fold_name(json_string(name))) != std::string::npos;
           });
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
