#include "openapi/document.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <sluice/server/boost_json.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "openapi/components.hpp"
#include "routing/router.hpp"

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

object response_object(std::string_view description, const std::vector<route_description::content>& bodies) {
    object answer{{"description", description}};
    if (!bodies.empty()) {
        answer["content"] = content_object(bodies);
    }
    return answer;
}

object responses_object(const route_description& route) {
    const std::vector problem_body{openapi_components::problem_content()};
    object responses;
    if (route.answers.empty() || route.answers.begin()->first >= status::bad_request) {
        responses["2XX"] = response_object("Success", {});
    }
    for (const auto& [code, bodies] : route.answers) {
        const bool is_problem = bodies.empty() && code >= status::bad_request;
        responses[std::to_string(static_cast<int>(code))] =
            response_object(reason_phrase(code), is_problem ? problem_body : bodies);
    }
    responses["default"] = response_object("Any other error", problem_body);
    return responses;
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
            parameters.push_back(object{{"name", each.name},
                                        {"in", each.place},
                                        {"required", each.required},
                                        {"schema", from_json<boost::json::value>(each.schema)}});
        }
    }
    return parameters;
}

object operation_object(const route& source, const route_description& described,
                        const route_pattern& listed) {
    object operation;
    if (!source.options.summary.empty()) {
        operation["summary"] = source.options.summary;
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
        operation["requestBody"] = object{{"required", true}, {"content", content_object(described.bodies)}};
    }
    operation["responses"] = responses_object(described);
    if (!described.security.empty()) {
        object all_of;
        for (const auto& [name, scheme] : described.security) {
            all_of[name].emplace_array();
        }
        operation["security"].emplace_array().emplace_back(std::move(all_of));
    }
    return operation;
}

/// The operations of a document, by path and method.
class path_table {
public:
    void add(const route& source, const route_description& described) {
        const route_pattern& listed =
            *first_.try_emplace(outline(source.pattern), &source.pattern).first->second;
        const object operation = operation_object(source, described, listed);
        for (std::string method : source.methods) {
            std::ranges::transform(method, method.begin(), to_lower);
            if (list_contains("get,put,post,delete,options,head,patch,trace", method)) {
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

    object& item_for(const route_pattern& pattern) {
        const std::string path = boost::replace_all_copy(std::string{pattern.text()}, "...}", "}");
        return paths_.emplace(path, object{}).first->value().as_object();
    }

    std::map<std::string, const route_pattern*> first_;  // By outline.
    object paths_;
};

}  // namespace

std::string openapi_document(const router& routes, const openapi_options& about) {
    path_table paths;
    openapi_components components;
    for (const route& each : routes.all()) {
        try {
            if (!each.options.hidden.value_or(false)) {
                paths.add(each, components.adopt(each.description));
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
    return to_json(document);
}

}  // namespace sluice::detail
