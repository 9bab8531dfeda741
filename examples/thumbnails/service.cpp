#include "service.hpp"

#include "accounts.hpp"
#include "picture.hpp"
#include "progress.hpp"

namespace thumbnails {

using namespace sluice;
using namespace std::chrono_literals;

struct credentials {
    std::string user;
    std::string password;
};
BOOST_DESCRIBE_STRUCT(credentials, (), (user, password))

struct thumbnail_options {
    std::uint16_t size = 240;
};
BOOST_DESCRIBE_STRUCT(thumbnail_options, (), (size))

// NOLINTNEXTLINE(misc-use-anonymous-namespace): it must be in its type's namespace
static void describe_schema(schema<thumbnail_options>& s) {
    s.member(&thumbnail_options::size).range(1, 2048).description("Of the longer side, in pixels.");
}

struct member {
    std::string name;
};
BOOST_DESCRIBE_STRUCT(member, (), (name))

namespace {

// A plain `response` would tell the OpenAPI document nothing, so these two results describe themselves.

struct thumbnail {
    std::string png;

    response to_response(const request&) { return {std::move(png), "image/png"}; }
    static void describe(route_description& route) {
        route.answers[status::ok].push_back({"image/png", R"({"type":"string","format":"binary"})"});
        route.answers[status::unsupported_media_type];
    }
};

struct login {
    std::optional<cookie> session;

    response to_response(const request&) const {
        if (!session) {
            return problem{status::forbidden, "the name or the password is wrong"};
        }
        return response{status::no_content}.set_cookie(*session);
    }
    static void describe(route_description& route) {
        route.answers[status::no_content];
        route.answer_headers[status::no_content] = {"Set-Cookie"};
        route.answers[status::forbidden];
        route.answers[status::service_unavailable];  // If the check of the password is refused.
    }
};

thumbnail make_thumbnail(query<thumbnail_options> asked, const upload& picture) {
    return {shrink_to_png(picture.bytes(), asked->size)};
}

middleware members_only(const cookie_signer& sessions) {
    return {[sessions](request& req) { req.attach(member{sessions.require(req, "session")}); },
            [](route_description& route) {
                route.security["session"] = R"({"type":"apiKey","in":"cookie","name":"session",)"
                                            R"("description":"`POST /login` sets it."})";
                route.answers[status::forbidden];
            }};
}

/// Whether the server was busy or the client has left. That says nothing about the picture.
bool may_come_again(status code) {
    constexpr status client_closed_request{499};
    return code == status::too_many_requests || code == status::service_unavailable ||
           code == client_closed_request;
}

middleware reporting_to(std::shared_ptr<progress_board> board) {
    return [board = std::move(board)](request& req, next rest) -> task<response> {
        progress& of_member = board->of(req.find<member>()->name);
        of_member.begin_one();
        response answer = co_await rest();
        if (may_come_again(answer.code())) {
            of_member.withdraw_one();
        } else {
            of_member.end_one(answer.code() == status::ok);
        }
        co_return answer;
    };
}

}  // namespace

void add_routes(app& app) {
    const options settings = app.settings().section("thumbnails");
    const auto users = std::make_shared<const accounts>(settings.section("users"));
    const auto board = std::make_shared<progress_board>(users->names());
    const cookie_signer sessions;  // Its key is random, so sessions end with the process.

    app.use(same_origin());
    app.get("/{path...}", {.hidden = true}, static_files(settings.path("pages", "public")));
    app.get("/ping", {.summary = "A light route, to time while pictures are resized"}, [] { return "pong"; });

    // Only one step of logging in is heavy, so it is awaited.
    app.group("/login", rate_limit({.requests = 30, .per = 1min}))
        .post("", {.summary = "Log in, and get a session cookie"},
              [users, sessions, &auth = app.executor("auth")](form<credentials> given) -> task<login> {
                  const bool known =
                      co_await auth.run([&] { return users->check(given->user, given->password); });
                  login made;
                  if (known) {
                      made.session = sessions.sign({.name = "session", .value = given->user, .max_age = 12h});
                  }
                  co_return made;
              });

    routes api = app.group("/api", members_only(sessions));
    api.get("/me", {.summary = "Who is logged in"}, [](attached<member> who) { return *who; });
    api.get("/progress",
            {.summary = "The counts of all your pictures, as server-sent events",
             .produces = "text/event-stream"},
            [board](attached<member> who) { return event_stream(board->of(who->name).follow()); });
    api.group("/thumbnails", reporting_to(board))
        .post("", {.executor = "images", .deadline = 20s, .max_body = 64_MiB, .summary = "Shrink a picture"},
              make_thumbnail);

    app.serve_openapi({.title = "Thumbnails", .version = "1", .page = "/docs"});
}

}  // namespace thumbnails
