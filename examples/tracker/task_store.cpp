#include "task_store.hpp"

namespace tracker {
namespace {

task task_from(const database::row& row) {
    return {sluice::from_json<draft>(row.at(2)),
            {std::stoll(row.at(0))},
            timestamp{timestamp::duration{std::stoll(row.at(1))}}};
}

}  // namespace

void task_store::create_tables(const std::string& file) {
    database once{file};
    once.query("PRAGMA journal_mode = WAL");
    once.query(
        "CREATE TABLE IF NOT EXISTS tasks (id INTEGER PRIMARY KEY AUTOINCREMENT, created INTEGER, draft "
        "TEXT)");
}

task task_store::add(draft given) {
    const timestamp now = std::chrono::floor<timestamp::duration>(std::chrono::system_clock::now());
    const auto rows = database_.query("INSERT INTO tasks (created, draft) VALUES (?, ?) RETURNING id",
                                      {now.time_since_epoch().count(), sluice::to_json(given)});
    return {std::move(given), {std::stoll(rows.at(0).at(0))}, now};
}

std::optional<task> task_store::find(task_key key) {
    const auto rows = database_.query("SELECT * FROM tasks WHERE id = ?", {key.number});
    return rows.empty() ? std::nullopt : std::optional{task_from(rows.front())};
}

std::vector<task> task_store::search(const filter& wanted) {
    std::vector<task> found;
    for (const database::row& row :
         database_.query("SELECT * FROM tasks WHERE created > ?1"
                         " AND (?2 = '[]' OR draft ->> 'status' IN (SELECT value FROM json_each(?2)))"
                         " ORDER BY id LIMIT ?3 OFFSET ?4",
                         {wanted.created_after.value_or(timestamp{}).time_since_epoch().count(),
                          sluice::to_json(wanted.status), wanted.limit, wanted.offset})) {
        found.push_back(task_from(row));
    }
    return found;
}

std::optional<task> task_store::update(task_key key, const change& wanted) {
    std::optional<task> changed;
    database_.transaction([&] {
        changed = find(key);
        if (changed) {
            wanted.title.assign_to(changed->title);
            wanted.status.assign_to(changed->status);
            wanted.assignee.assign_to(changed->assignee);
            database_.query("UPDATE tasks SET draft = ? WHERE id = ?",
                            {sluice::to_json<draft>(*changed), key.number});
        }
    });
    return changed;
}

bool task_store::remove(task_key key) {
    return !database_.query("DELETE FROM tasks WHERE id = ? RETURNING id", {key.number}).empty();
}

totals task_store::count() {
    totals sum;
    for (const database::row& row : database_.query(
             "SELECT draft -> 'status', draft -> 'priority', count(*) FROM tasks GROUP BY 1, 2")) {
        sum.by_status[sluice::from_json<state>(row.at(0))] += std::stoll(row.at(2));
        sum.by_priority[std::stoi(row.at(1))] += std::stoll(row.at(2));
    }
    return sum;
}

}  // namespace tracker
