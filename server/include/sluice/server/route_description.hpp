#pragma once

#include <map>
#include <string>
#include <vector>

#include <sluice/server/status.hpp>

namespace sluice {

namespace detail {

/// What the types of a handler ask of the server.
struct handler_needs {
    /// Whether it is called before the body has come.
    bool streams_body = false;
    /// If it cannot run in a worker process: why, and the cure.
    std::string bound_to_process;
};

/// Whether a handler with an argument of this type is called before the body has come.
template <class Argument>
inline constexpr bool streams_body = false;

}  // namespace detail

/// What a route takes and gives, for its OpenAPI document. Arguments, results and middleware each add
/// what they know, through an optional `describe(route_description&)`. Every schema is JSON text.
/// That is called on the thread that sets the app up, and the reference lasts only for the call.
struct route_description {
    struct parameter {
        std::string name;
        std::string place;  // "path", "query", "header" or "cookie"
        bool required = true;
        std::string schema = "{}";
    };

    struct content {
        std::string media_type;
        std::string schema = "{}";
    };

    std::vector<parameter> parameters;
    /// The alternatives that it takes.
    std::vector<content> bodies;
    /// The statuses that it is known to answer, each with the alternatives for its body.
    std::map<status, std::vector<content>> answers;
    /// By name: those that other schemas refer to as "#/components/schemas/NAME".
    std::map<std::string, std::string> schemas;
    /// By name: a Security Scheme Object for each one that a request must satisfy.
    std::map<std::string, std::string> security;

    /// For sluice's own use.
    detail::handler_needs needs;
};

}  // namespace sluice
