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

struct member {
    std::string name;
};
BOOST_DESCRIBE_STRUCT(member, (), (name))

namespace {

response make_thumbnail(query<thumbnail_options> asked, const upload& picture) {
    return {shrink_to_png(picture.bytes(), asked->size), "image/png"};
}

middleware members_only(const cookie_signer& sessions) {
    return [sessions](request& req) { req.attach(member{sessions.require(req, "session")}); };
}

middleware reporting_to(std::shared_ptr<progress_board> board) {
    return [board = std::move(board)](request& req, next rest) -> task<response> {
        progress& of_member = board->of(req.find<member>()->name);
        of_member.begin_one();
        response answer = co_await rest();
        of_member.end_one(answer.code() == status::ok);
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
              [users, sessions, &auth = app.executor("auth")](form<credentials> given) -> task<response> {
                  const bool known =
                      co_await auth.run([&] { return users->check(given->user, given->password); });
                  if (!known) {
                      co_return problem{status::forbidden, "the name or the password is wrong"};
                  }
                  const cookie session =
                      sessions.sign({.name = "session", .value = given->user, .max_age = 12h});
                  co_return response{status::no_content}.set_cookie(session);
              });

    routes api = app.group("/api", members_only(sessions));
    api.get("/me", {.summary = "Who is logged in"}, [](attached<member> who) { return *who; });
    api.get("/progress", {.summary = "The counts of all your pictures, as server-sent events"},
            [board](attached<member> who) { return event_stream(board->of(who->name).follow()); });
    api.group("/thumbnails", reporting_to(board))
        .post("", {.executor = "images", .deadline = 20s, .max_body = 64_MiB, .summary = "Shrink a picture"},
              make_thumbnail);

    app.serve_openapi({.title = "Thumbnails", .version = "1"});
}

}  // namespace thumbnails
