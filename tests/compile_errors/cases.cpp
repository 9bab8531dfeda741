// Each function has mistakes that must not compile, one for each macro, and then their cures.

#include <cstddef>
#include <string>

#include <sluice/executor/executor.hpp>
#include <sluice/server/cached.hpp>
#include <sluice/server/http/parameters.hpp>
#include <sluice/server/routing/routes.hpp>
#include <sluice/server/typed/json.hpp>
#include <sluice/server/upstream/upstream.hpp>

// NOLINTBEGIN(misc-use-internal-linkage): nothing calls them.
namespace sluice::testing {

task<> step_with_an_owning_lambda(executor& workers) {
#if defined(STEP_OWNING_LAMBDA)
    co_await workers.run([owned = std::string{"text"}] { return owned.size(); });
#else
    auto named = [owned = std::string{"text"}] { return owned.size(); };
    co_await workers.run(named);
    co_await workers.run(take(named));

    const std::string borrowed = "text";
    co_await workers.run([&borrowed, count = std::size_t{1}] { return borrowed.size() + count; });
#endif
}

task<> step_with_an_owning_argument(executor& workers) {
    const auto length = [](const std::string& text) { return text.size(); };
#if defined(STEP_OWNING_ARGUMENT)
    co_await workers.run(length, std::string{"text"});
#else
    std::string named = "text";
    co_await workers.run(length, named);
    co_await workers.run(length, take(named));
    co_await workers.run(length, "text");
#endif
}

struct point {
    int x;
};
#if !defined(UNDESCRIBED_MEMBER)
BOOST_DESCRIBE_STRUCT(point, (), (x))
#endif

struct marker {
    point place;
};
BOOST_DESCRIBE_STRUCT(marker, (), (place))

void handlers(routes& api) {
#if defined(UNKNOWN_ARGUMENT)
    api.get("/{id}", [](int id) { return std::to_string(id); });
#elif defined(UNKNOWN_RESULT)
    api.get("/count", [] { return 1; });
#elif defined(GENERIC_HANDLER)
    api.get("/{id}", [](const auto& id) { return *id; });
#else
    api.get("/{id}", [](path<"id", int> id) { return std::to_string(*id); });
    api.get("/count", [] { return json{1}; });
    api.post("/markers", [](json<marker> given) { return *given; });
#endif
}

struct marker_name {
    std::string text;
};
BOOST_DESCRIBE_STRUCT(marker_name, (), (text))

struct greeting {
    [[nodiscard]] static response to_response(const request& req) { return req.client_address(); }
};

void cached_handlers(routes& api) {
#if defined(CACHED_REQUEST)
    api.get("/a", cached({}, [](const request& req) { return req.path(); }));
#elif defined(CACHED_RESULT)
    api.get("/b", cached({}, [] { return std::optional{greeting{}}; }));
#else
    api.get("/b", cached(
                      {}, [](const request& req) { return req.client_address(); },
                      [] { return std::optional{greeting{}}; }));
    api.post("/c", cached({},
                          [](const form<marker_name>&,
                             const form_data&) -> task<with_headers<std::variant<marker, problem>>> {
                              throw problem{status::gone};
                          }));
#endif
}

void layers(routes& api) {
#ifdef MIDDLEWARE_WITHOUT_RESPONSE
    api.use([](request&, next rest) -> task<> { co_await rest(); });
#else
    api.use([](request&, next rest) -> task<response> { co_return co_await rest(); });
#endif
}

struct label {
    std::string text;
};
BOOST_DESCRIBE_STRUCT(label, (), (text))

task<> calls(upstream& other) {
#if defined(CALL_WITHOUT_VALUE)
    co_await other.get("/labels/{}");
#elif defined(CALL_OWNING_BODY)
    co_await other.put("/labels/{}", 1, label{"text"});
#else
    const label named{"text"};
    co_await other.put("/labels/{}", 1, named);
#endif
}

}  // namespace sluice::testing
// NOLINTEND(misc-use-internal-linkage)
