#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <sluice/server/http/status.hpp>

namespace sluice {

class request;

namespace detail {

struct shape;

inline constexpr const char* bytes_schema = R"({"type":"string","format":"binary"})";

/// What a handler's argument and result types require of the server.
struct handler_needs {
    using argument_reader = std::shared_ptr<void> (*)(const request&);

    /// Whether the handler is called before the body has arrived.
    bool streams_body = false;
    /// Why the handler cannot run in another process, and how to fix that. Empty if it can.
    std::string local_only_reason;
    /// The same for being sent or stored as a whole, which only a child process does without.
    std::string unstorable_reason;
    /// Whether an argument reads the body, which must then be in a coding that the server can decode.
    bool reads_body = false;
    /// Makes the argument that parses the body, for a worker to do that ahead of a light handler.
    argument_reader read_ahead = nullptr;
    /// The user's type that it reads. Null if there is none.
    const shape& (*body_type)() = nullptr;

    [[nodiscard]] const std::string& reason_not_to_store() const noexcept {
        return local_only_reason.empty() ? unstorable_reason : local_only_reason;
    }
};

/// Whether a handler with an argument of this type is called before the body has come.
template <class Argument>
inline constexpr bool streams_body = false;

/// Whether a handler of this type serves a folder, whose URL ends in a slash.
template <class Handler>
inline constexpr bool serves_folder = false;

}  // namespace detail

/// A route's inputs and outputs, for the OpenAPI document. Every schema is JSON text. Arguments, results and
/// middleware each add what they know, through an optional `describe(route_description&)`. `describe` is
/// called on the thread that sets the app up, and the reference is valid only during the call.
struct route_description {
    struct parameter {
        std::string name;
        std::string place;  // "path", "query", "header" or "cookie"
        bool required = true;
        std::string schema = "{}";
        std::string description{};
    };

    struct content {
        std::string media_type;
        std::string schema = "{}";
    };

    std::vector<parameter> parameters;
    /// The request bodies that the route accepts.
    std::vector<content> bodies;
    /// The statuses that the route is known to return, each with its possible bodies.
    std::map<status, std::vector<content>> answers;
    /// The schemas that others refer to as "#/components/schemas/NAME", by name.
    std::map<std::string, std::string> schemas;
    /// The Security Scheme Objects that a request must satisfy, by name.
    std::map<std::string, std::string> security;

    /// For sluice's own use.
    detail::handler_needs needs;

    /// The names of the header fields that responses have, by status.
    std::map<status, std::vector<std::string>> answer_headers;
    /// Whether a request may have none of the `bodies`.
    bool body_is_optional = false;
    /// The roles that a caller must have.
    std::vector<std::string> roles;
};

namespace detail {
/// Adds a body of the status 200. It is not inline, to spare users the compile time.
void describe_answer(route_description& route, const char* media_type, const char* schema);
}  // namespace detail

}  // namespace sluice
