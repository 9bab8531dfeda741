#include "background/sqlite_file.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "background/job_store.hpp"

namespace sluice::detail::jobs {

namespace {

constexpr std::int64_t application_id = 0x536c6a62;  // "Sljb"

// Format 1. Times are milliseconds since 1970, and 0 if they have not happened. `state` and `level` are the
// numbers of their enums. `turn` is the job's rank in its route's fair order. `contents` has the request
// until the job ends, and then the response. It is a table of its own, so that a change of state rewrites no
// body.
constexpr const char* tables = R"(
CREATE TABLE jobs(
    number INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, viewer BLOB NOT NULL, key BLOB, fingerprint BLOB,
    route BLOB NOT NULL, level INTEGER NOT NULL, client INTEGER NOT NULL, weight REAL NOT NULL,
    timeout INTEGER NOT NULL, repeatable INTEGER NOT NULL, turn REAL NOT NULL, created INTEGER NOT NULL,
    state INTEGER NOT NULL DEFAULT 0, attempts INTEGER NOT NULL DEFAULT 0, process INTEGER NOT NULL DEFAULT 0,
    progress REAL NOT NULL DEFAULT 0, error BLOB NOT NULL DEFAULT x'', due INTEGER NOT NULL DEFAULT 0,
    started INTEGER NOT NULL DEFAULT 0, ended INTEGER NOT NULL DEFAULT 0);
CREATE UNIQUE INDEX by_key ON jobs(key) WHERE key IS NOT NULL;
CREATE INDEX queued ON jobs(route, level DESC, turn) WHERE state = 0;
CREATE INDEX queued_by_client ON jobs(route, level, client, turn) WHERE state = 0;
CREATE INDEX running ON jobs(process) WHERE state = 1;
CREATE INDEX by_end ON jobs(ended) WHERE state > 1;
CREATE TABLE contents(number INTEGER PRIMARY KEY, bytes BLOB NOT NULL);

CREATE TABLE totals(queued INTEGER NOT NULL, stored INTEGER NOT NULL, bytes INTEGER NOT NULL);
INSERT INTO totals VALUES(0, 0, 0);
CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
    UPDATE totals SET queued = queued + (new.state = 0), stored = stored + 1;
END;
CREATE TRIGGER job_moved AFTER UPDATE OF state ON jobs BEGIN
    UPDATE totals SET queued = queued + (new.state = 0) - (old.state = 0);
    DELETE FROM contents WHERE number = new.number AND new.state > 1;
END;
CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
    UPDATE totals SET queued = queued - (old.state = 0), stored = stored - 1;
    DELETE FROM contents WHERE number = old.number;
END;
CREATE TRIGGER contents_added AFTER INSERT ON contents BEGIN
    UPDATE totals SET bytes = bytes + length(new.bytes);
END;
CREATE TRIGGER contents_removed AFTER DELETE ON contents BEGIN
    UPDATE totals SET bytes = bytes - length(old.bytes);
END;
)";

// Of format 2. Only triggers write to these, so they stay true while a process of that
// release shares the file. `{}` is how many changes are remembered.
constexpr std::string_view derived_tables = R"(
CREATE TABLE usage(client INTEGER PRIMARY KEY, bytes INTEGER NOT NULL);
INSERT INTO usage SELECT client, sum(length(bytes)) FROM jobs JOIN contents USING (number)
    WHERE length(bytes) > 0 GROUP BY client;
ALTER TABLE totals ADD COLUMN clients INTEGER NOT NULL DEFAULT 0;
UPDATE totals SET clients = (SELECT count(*) FROM usage);
CREATE TRIGGER client_added AFTER INSERT ON usage BEGIN UPDATE totals SET clients = clients + 1; END;
CREATE TRIGGER client_removed AFTER DELETE ON usage BEGIN UPDATE totals SET clients = clients - 1; END;
CREATE TRIGGER usage_raised AFTER INSERT ON contents WHEN length(new.bytes) > 0 BEGIN
    INSERT INTO usage SELECT client, length(new.bytes) FROM jobs WHERE number = new.number
        ON CONFLICT(client) DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER usage_lowered AFTER DELETE ON contents BEGIN
    UPDATE usage SET bytes = bytes - length(old.bytes)
        WHERE client = (SELECT client FROM jobs WHERE number = old.number);
    DELETE FROM usage WHERE client = (SELECT client FROM jobs WHERE number = old.number) AND bytes = 0;
END;
CREATE TRIGGER job_leaving BEFORE DELETE ON jobs BEGIN DELETE FROM contents WHERE number = old.number; END;

CREATE TABLE changes(serial INTEGER PRIMARY KEY, id BLOB NOT NULL);
CREATE TRIGGER job_changed AFTER UPDATE ON jobs BEGIN INSERT INTO changes(id) VALUES(new.id); END;
CREATE TRIGGER change_added AFTER INSERT ON changes BEGIN
    DELETE FROM changes WHERE serial = new.serial - {};
END;
CREATE TRIGGER job_gone AFTER DELETE ON jobs BEGIN INSERT INTO changes(id) VALUES(old.id); END;
)";

// Format 2. A job may start if `due` is 0, which `tidy` makes it at that time. A job that has failed keeps
// its request, as the first `request_size` bytes of its contents. `report_due` is 0 unless a hook has yet to
// return.
constexpr const char* additions_of_format_2 = R"(
ALTER TABLE jobs ADD COLUMN owner BLOB NOT NULL DEFAULT x'';
ALTER TABLE jobs ADD COLUMN note BLOB NOT NULL DEFAULT x'';
ALTER TABLE jobs ADD COLUMN max_attempts INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN request_size INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN has_hook INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN report_due INTEGER NOT NULL DEFAULT 0;
DROP INDEX queued;
DROP INDEX queued_by_client;
CREATE INDEX queued ON jobs(route, due, level DESC, turn) WHERE state = 0;
CREATE INDEX queued_by_client ON jobs(route, due, level, client, turn) WHERE state = 0;
CREATE INDEX delayed ON jobs(due) WHERE state = 0 AND due > 0;
CREATE INDEX by_owner ON jobs(owner) WHERE owner != x'';
CREATE INDEX unreported ON jobs(report_due) WHERE report_due > 0;
DROP TRIGGER job_moved;
CREATE TRIGGER job_moved AFTER UPDATE OF state ON jobs BEGIN
    UPDATE totals SET queued = queued + (new.state = 0) - (old.state = 0);
    DELETE FROM contents WHERE number = new.number AND new.state > 1 AND new.request_size = 0;
    UPDATE jobs SET report_due = new.ended WHERE number = new.number AND new.has_hook;
END;
CREATE TABLE schedules(name BLOB PRIMARY KEY, last_run INTEGER NOT NULL);
)";

/// SQLite gives its other files the same permissions. A file that exists is not opened: closing it would drop
/// the locks that SQLite holds on it in this process.
void create_for_owner_alone(const std::string& path) {
    const int created = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (created >= 0) {
        ::close(created);
    } else if (errno != EEXIST) {
        throw store_error{std::generic_category().message(errno)};
    }
}

/// False for an empty database.
bool has_tables(sql_database& database) {
    sql_query header = database.query(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
        "FROM pragma_application_id, pragma_user_version");
    if (!header.next() || header.integer(2) == 0) {
        return false;
    }
    if (header.integer(0) != application_id) {
        throw store_error{"it is a database of another program"};
    }
    if (header.integer(1) > format_version) {
        throw store_error{fmt::format("it has format version {}, and this release of sluice reads up to {}",
                                      header.integer(1), format_version)};
    }
    return true;
}

/// A process of an earlier release may set the version back, so the tables say what a file has.
bool has_table(sql_database& database, std::string_view name) {
    return database.integer("SELECT 1 FROM sqlite_schema WHERE name = CAST(? AS TEXT)", name) != 0;
}

void migrate_to_format_2(sql_database& database) {
    database.execute(additions_of_format_2);
    for (sql_query row = database.query("SELECT number, viewer FROM jobs NOT INDEXED"); row.next();) {
        if (const std::string owner = owner_of_viewer(row.text(1)); !owner.empty()) {
            database.change("UPDATE jobs SET owner = ? WHERE number = ?", owner, row.integer(0));
        }
    }
}

}  // namespace

sql_database open_job_file(const std::string& path) {
    if (!path.empty()) {
        create_for_owner_alone(path);
    }
    sql_database database{path.empty() ? ":memory:" : path};
    if (!has_tables(database) || !has_table(database, "schedules")) {
        database.begin();
        if (!has_tables(database)) {  // Another process may have been quicker.
            database.execute(fmt::format("{} PRAGMA application_id = {};", tables, application_id));
        }
        if (!has_table(database, "schedules")) {
            database.execute(fmt::format(derived_tables, remembered_changes));
            migrate_to_format_2(database);
        }
        database.execute(fmt::format("PRAGMA user_version = {}", format_version));
        database.commit();
    }
    // Some builds overwrite all that is deleted, which takes as much room in the log as it frees in the file.
    database.execute(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216; "
        "PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY;");
    return database;
}

/// A deletion needs room in the log. The log can always be emptied if the file has room for all its pages.
void keep_reserve(sql_database& database, bool has_new_jobs) {
    constexpr std::int64_t log_bytes = 4 << 20;
    constexpr std::int64_t bytes_for_accepted_jobs = 1 << 20;
    const std::int64_t page_bytes = database.integer("PRAGMA page_size");
    const std::int64_t all = database.integer("PRAGMA page_count") * page_bytes;
    const std::int64_t used = all - database.integer("PRAGMA freelist_count") * page_bytes;
    const bool has_reserve =
        database.grow_log(log_bytes) && database.grow_file(std::max(all, used + bytes_for_accepted_jobs));
    if (!has_reserve && (has_new_jobs || !database.grow_file(all))) {
        throw store_error{"its disk is full"};
    }
}

}  // namespace sluice::detail::jobs
