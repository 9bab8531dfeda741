// A REST service on SQLite. docs/databases.md walks through it.

#include "task_store.hpp"

namespace tracker {
namespace {

using key_in_path = sluice::path<"key", task_key>;
using created = sluice::with_headers<sluice::json<task, sluice::status::created>, "Location">;

created announce(task added) {
    const std::string location = "/tasks/" + sluice::converter<task_key>::to_wire(added.key);
    return {std::move(added), {{"Location", location}}};
}

/// What an HTML form can say about a task.
struct note {
    std::string title;
    std::optional<date> due;
};
BOOST_DESCRIBE_STRUCT(note, (), (title, due))

void describe_schema(sluice::schema<note>& s) {
    s.require(&note::title).member(&note::title).length(1, 120);
}

draft draft_from(const note& given) {
    draft made;
    made.area = "inbox";
    made.title = given.title;
    if (given.due) {
        made.plan = std::make_unique<schedule>(schedule{*given.due, *given.due});
    }
    return made;
}

void add_routes(sluice::routes api, const sluice::worker_local<task_store>& store) {
    api.post("/tasks", {.summary = "Adds a task", .operation_id = "addTask"},
             [store](sluice::json<draft> given) { return announce(store->add(*std::move(given))); });
    api.post("/inbox", {.summary = "Adds a task from a form", .operation_id = "addNote"},
             [store](const sluice::form<note>& given) { return announce(store->add(draft_from(*given))); });
    api.get("/tasks", {.summary = "Lists tasks, oldest first", .operation_id = "listTasks"},
            [store](const sluice::query<filter>& wanted) { return store->search(*wanted); });
    api.get("/tasks/{key}", [store](key_in_path key) { return store->find(*key); });
    api.patch("/tasks/{key}", [store](key_in_path key, const sluice::json<change>& wanted) {
        return store->update(*key, *wanted);
    });
    api.del("/tasks/{key}", [store](key_in_path key) {
        if (!store->remove(*key)) {
            throw sluice::problem{sluice::status::not_found};
        }
    });
    api.get("/totals", [store] { return store->count(); });
}

}  // namespace
}  // namespace tracker

int main(int argc, char** argv) {
    sluice::app app{sluice::settings::from_command_line(argc, argv, {{"executors.database.threads", 4}})};

    const std::string file = app.settings().path("tracker.database", "tracker.db");
    app.before_start([file] { tracker::task_store::create_tables(file); });
    const auto store = app.executor("database").per_worker([file] { return tracker::task_store{file}; });

    const auto tokens = app.follow("tracker", [](const sluice::options& section) {
        return sluice::text_pairs{{"team", section.secret("token")}};
    });
    tracker::add_routes(app.group("", {.executor = "database", .max_body = 65'536},
                                  sluice::bearer_auth({.live_tokens = tokens})),
                        store);
    app.serve_openapi({.title = "Tracker", .version = "1", .page = "/docs"});
    return app.run();
}
