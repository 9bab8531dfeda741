#include "handlers/openapi/document.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <sluice/server/boost_json.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "handlers/openapi/components.hpp"
#include "http/routing/router.hpp"

namespace sluice::detail {
namespace {

using boost::json::array;
using boost::json::object;

void add_once(array& list, boost::json::value item) {
    if (std::ranges::find(list, item) == list.end()) {
        list.push_back(std::move(item));
    }
}

object content_object(const std::vector<route_description::content>& alternatives) {
    std::map<std::string, array> by_type;
    for (const auto& [media_type, schema] : alternatives) {
        add_once(by_type[media_type], from_json<boost::json::value>(schema));
    }
    object content;
    for (const auto& [media_type, schemas] : by_type) {
        content[media_type].emplace_object()["schema"] =
            schemas.size() == 1 ? schemas.front() : object{{"anyOf", schemas}};
    }
    return content;
}

object response_object(std::string_view description, const std::vector<route_description::content>& bodies,
                       const std::vector<std::string>& header_names = {}) {
    object answer{{"description", description}};
    for (const std::string& name : header_names) {
        answer.emplace("headers", object{}).first->value().as_object()[name] =
            object{{"required", true}, {"schema", object{{"type", "string"}}}};
    }
    if (!bodies.empty()) {
        answer["content"] = content_object(bodies);
    }
    return answer;
}

using body_list = std::vector<route_description::content>;

/// Those of the error page's type, if that tells.
body_list error_bodies(const router& routes, openapi_components& components) {
    route_description page;
    if (routes.describe_error_page) {
        routes.describe_error_page(page);
    }
    body_list all;
    for (const route_description adopted = components.adopt(page);
         const auto& [code, bodies] : adopted.answers) {
        all.insert(all.end(), bodies.begin(), bodies.end());
    }
    return all.empty() ? body_list{openapi_components::problem_content()} : all;
}

object responses_object(route_description route, const body_list& problem_body) {
    object responses;
    if (route.answers.empty() || route.answers.begin()->first >= status::bad_request) {
        responses["2XX"] = response_object("Success", {}, route.answer_headers[status::ok]);
    }
    for (const auto& [code, bodies] : route.answers) {
        const bool is_problem = bodies.empty() && code >= status::bad_request;
        responses[std::to_string(static_cast<int>(code))] = response_object(
            reason_phrase(code), is_problem ? problem_body : bodies, route.answer_headers[code]);
    }
    responses["default"] = response_object("Any other error", problem_body);
    return responses;
}

/// Gives the media type to the bodies whose C++ type has none. If there are no such bodies, it adds one.
void name_media_type(std::vector<route_description::content>& bodies, const std::string& type) {
    std::erase_if(bodies, [&](const route_description::content& each) {
        return each.media_type == type ||
               list_contains("*/*,application/octet-stream,text/plain", each.media_type);
    });
    bodies.push_back({type, type.starts_with("text/") ? R"({"type":"string"})" : bytes_schema});
}

/// What the server answers in place of the handler.
void add_refusals(route_description& route, const route_options& options) {
    if (options.max_body && !route.bodies.empty()) {
        route.answers[status::content_too_large];
    }
    if (!options.executor.value_or("").empty()) {
        route.answers[status::service_unavailable];
        route.answers[status::gateway_timeout];
    }
}

/// Adds what the route's options say, and moves what OpenAPI does not allow among the parameters.
route_description completed(const route& source) {
    route_description route = source.description;
    if (!source.options.produces.empty()) {
        const bool has_success = !route.answers.empty() && route.answers.begin()->first < status::no_content;
        name_media_type(route.answers[has_success ? route.answers.begin()->first : status::ok],
                        source.options.produces);
    }
    if (!source.options.consumes.empty()) {
        name_media_type(route.bodies, source.options.consumes);
    }
    add_refusals(route, source.options);
    std::erase_if(route.parameters, [&](const route_description::parameter& each) {
        if (each.place == "header" && equals_ignoring_case(each.name, "Authorization") &&
            route.security.empty()) {
            route.security["authorization"] = R"({"type":"apiKey","in":"header","name":"Authorization"})";
        }
        return each.place == "header" && list_contains("Accept,Content-Type,Authorization", each.name);
    });
    return route;
}

/// "get" and "/items/{id}" give "getItemsById".
std::string default_operation_id(std::string method, const route_pattern& pattern) {
    static constexpr alphanumeric_and name_letters{""};
    for (const route_pattern::segment& each : pattern.segments()) {
        method += each.kind == route_pattern::segment_kind::literal ? "" : "By";
        for (bool begins_word = true; const char letter : each.text) {
            if (name_letters.has(letter)) {
                method += begins_word && letter >= 'a' ? static_cast<char>(letter - 'a' + 'A') : letter;
            }
            begins_word = !name_letters.has(letter);
        }
    }
    return method;
}

/// Path parameters are renamed to the names in `listed`.
array parameter_objects(const route_description& route, const route_pattern& own,
                        const route_pattern& listed) {
    std::vector<route_description::parameter> all = route.parameters;
    for (const std::string& name : own.names()) {
        all.push_back({.name = name, .place = "path", .schema = R"({"type":"string"})"});
    }
    array parameters;
    std::set<std::pair<std::string, std::string>> seen;
    for (route_description::parameter& each : all) {
        if (each.place == "path") {
            const std::optional<std::size_t> index = own.index_of(each.name);
            if (!index) {
                continue;  // Middleware may describe a parameter that this route lacks.
            }
            each.name = listed.names()[*index];
        }
        if (seen.emplace(each.place, each.name).second) {
            object parameter{{"name", each.name},
                             {"in", each.place},
                             {"required", each.required},
                             {"schema", from_json<boost::json::value>(each.schema)}};
            if (!each.description.empty()) {
                parameter["description"] = each.description;
            }
            parameters.push_back(std::move(parameter));
        }
    }
    return parameters;
}

object operation_object(const route& source, const route_description& described, const route_pattern& listed,
                        const body_list& errors) {
    object operation;
    if (!source.options.summary.empty()) {
        operation["summary"] = source.options.summary;
    }
    if (!source.options.description.empty()) {
        operation["description"] = source.options.description;
    }
    array tags;
    for (const std::string& tag : source.options.tags) {
        add_once(tags, boost::json::string{tag});
    }
    if (!tags.empty()) {
        operation["tags"] = std::move(tags);
    }
    if (array parameters = parameter_objects(described, source.pattern, listed); !parameters.empty()) {
        operation["parameters"] = std::move(parameters);
    }
    if (!described.bodies.empty()) {
        operation["requestBody"] =
            object{{"required", !described.body_is_optional}, {"content", content_object(described.bodies)}};
    }
    operation["responses"] = responses_object(described, errors);
    const array roles(described.roles.begin(), described.roles.end());
    if (!described.security.empty()) {
        object all_of;
        for (const auto& [name, scheme] : described.security) {
            all_of[name] = roles;
        }
        operation["security"].emplace_array().emplace_back(std::move(all_of));
    } else if (!roles.empty()) {
        operation["x-roles"] = roles;
    }
    return operation;
}

/// The operations of a document, by path and method.
class path_table {
public:
    explicit path_table(body_list errors) noexcept : errors_{std::move(errors)} {}

    void add(const route& source, const route_description& described) {
        const route_pattern& listed =
            *first_.try_emplace(outline(source.pattern), &source.pattern).first->second;
        object operation = operation_object(source, described, listed, errors_);
        for (std::string method : source.methods) {
            std::ranges::transform(method, method.begin(), to_lower);
            if (list_contains("get,put,post,delete,options,head,patch,trace", method)) {
                operation["operationId"] = unique_id(source, method);
                item_for(listed).emplace(method, operation);
            }
        }
    }

    [[nodiscard]] const object& to_object() const noexcept { return paths_; }

private:
    /// OpenAPI treats paths that differ only in their parameter names as the same path.
    static std::string outline(const route_pattern& pattern) {
        std::string text;
        for (const route_pattern::segment& each : pattern.segments()) {
            text += each.kind == route_pattern::segment_kind::literal ? '/' + each.text : "/{}";
        }
        return text;
    }

    std::string unique_id(const route& source, const std::string& method) {
        const std::string& given = source.options.operation_id;
        const std::string wanted = given.empty() ? default_operation_id(method, source.pattern) : given;
        std::string id = wanted;
        for (int count = 2; !operation_ids_.insert(id).second; ++count) {
            id = wanted + std::to_string(count);
        }
        return id;
    }

    object& item_for(const route_pattern& pattern) {
        const std::string path = boost::replace_all_copy(std::string{pattern.text()}, "...}", "}");
        return paths_.emplace(path, object{}).first->value().as_object();
    }

    body_list errors_;
    std::map<std::string, const route_pattern*> first_;  // By outline.
    std::set<std::string> operation_ids_;
    object paths_;
};

}  // namespace

std::string openapi_document(const router& routes, const openapi_options& about) {
    openapi_components components;
    path_table paths{error_bodies(routes, components)};
    for (const route& each : routes.all()) {
        try {
            if (!each.options.hidden.value_or(false)) {
                paths.add(each, components.adopt(completed(each)));
            }
        } catch (const problem& mistake) {
            throw std::logic_error{
                fmt::format("in the description of {}, {}", each.name(), mistake.detail())};
        }
    }

    object info{{"title", about.title}, {"version", about.version}};
    if (!about.description.empty()) {
        info["description"] = about.description;
    }
    object document{{"openapi", "3.1.0"}, {"info", std::move(info)}};
    if (!about.servers.empty()) {
        array& servers = document["servers"].emplace_array();
        for (const std::string& url : about.servers) {
            servers.emplace_back(object{{"url", url}});
        }
    }
    document["paths"] = paths.to_object();
    document["components"] = components.to_object();
    std::string text = to_json(document);
    components.shorten_output_names(text);
    return text;
}

}  // namespace sluice::detail
