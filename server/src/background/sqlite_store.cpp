#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include <sluice/threadpool/detail/scheduling.hpp>

#include "background/presence.hpp"
#include "background/sqlite_file.hpp"
#include "background/stores.hpp"

// SQLite uses an index of one state only if the query has that state as a literal.
static_assert(static_cast<int>(sluice::detail::jobs::state::running) == 1);

namespace sluice::detail::jobs {

namespace {

/// How many jobs one `tidy` removes or fails at most, so that submissions do not wait for long.
constexpr int max_tidy_step = 2000;

/// It takes the write lock only when it has something to write, so an idle store costs no disk writes.
class sqlite_store final : public job_store {
public:
    explicit sqlite_store(store_setup setup)
        : setup_{std::move(setup)}, database_{open_job_file(setup_.settings.file)} {
        if (!settings().file.empty()) {
            processes_.emplace(std::filesystem::canonical(settings().file).string() + "-lock");
        }
    }

    std::vector<receipt> add(std::span<const new_job* const> jobs) override {
        database_.begin();
        std::vector<receipt> receipts;
        receipts.reserve(jobs.size());
        for (const new_job* job : jobs) {
            const std::optional<receipt> earlier = find_by_key(*job);
            receipts.push_back(earlier ? *earlier : insert(*job));
            threadpool::detail::yield_if_slice_is_over();
        }
        return receipts;
    }

    /// A commit in doubt is at the end of the log, where the next one overwrites it.
    std::vector<receipt> settle(std::span<const new_job* const> jobs) override {
        database_.begin();
        database_.execute(fmt::format("PRAGMA user_version = {}", format_version));
        std::vector<receipt> receipts;
        receipts.reserve(jobs.size());
        for (const new_job* job : jobs) {
            const std::optional<job_status> own = status_of(job->id);
            receipts.push_back(own ? receipt{verdict::stored, *own}
                                   : find_by_key(*job).value_or(receipt{verdict::unavailable}));
        }
        return receipts;
    }

    std::optional<std::vector<std::string>> changes() override {
        std::vector<std::string> ids;
        std::int64_t last = last_change_;
        for (sql_query row =
                 database_.query("SELECT serial, id FROM changes WHERE serial > ? ORDER BY serial", last);
             row.next();) {
            last = row.integer(0);
            ids.push_back(row.text(1));
        }
        const bool is_whole = last - last_change_ == std::ssize(ids);
        last_change_ = last;
        return is_whole ? std::optional{std::move(ids)} : std::nullopt;
    }

    std::vector<std::optional<job_status>> find(std::span<const std::string> ids) override {
        std::vector<std::optional<job_status>> found(ids.size());
        std::ranges::transform(ids, found.begin(), [this](const std::string& id) { return status_of(id); });
        return found;
    }

    std::string response_of(const std::string& id) override {
        sql_query row = database_.query(
            "SELECT bytes, request_size FROM jobs JOIN contents USING (number) WHERE id = ? AND state > 1",
            id);
        return row.next() ? row.text(0).erase(0, static_cast<std::size_t>(row.integer(1))) : "";
    }

    void cancel(const std::string& id) override {
        database_.change("UPDATE jobs SET state = ?, ended = ? WHERE id = ? AND state <= 1", state::cancelled,
                         now(), id);
    }

    void remove(const std::string& id) override {
        database_.change("DELETE FROM jobs WHERE id = ? AND state > 1 AND key IS NULL AND report_due = 0",
                         id);
        database_.change("UPDATE jobs SET viewer = ?, request_size = 0 WHERE id = ? AND state > 1",
                         viewer_of_removed, id);
        database_.change(
            "DELETE FROM contents WHERE number = (SELECT number FROM jobs WHERE id = ? AND state > 1)", id);
    }

    void retry(const std::string& id) override {
        database_.begin();
        const std::int64_t size =
            database_.integer("SELECT request_size FROM jobs WHERE id = ? AND state = ?", id, state::failed);
        if (size > 0) {
            set_contents(id, contents_of(id).substr(0, static_cast<std::size_t>(size)));
            database_.change(
                "UPDATE jobs SET state = 0, request_size = 0, progress = 0, error = x'', due = 0, started = "
                "0, ended = 0 WHERE id = ?",
                id);
        }
    }

    job_slice list(const std::string& owner, std::int64_t before, std::size_t count) override {
        sql_query row =
            owner == every_owner
                ? database_.query("SELECT id, number FROM jobs WHERE number < ? ORDER BY number DESC LIMIT ?",
                                  before, count)
                : database_.query(
                      "SELECT id, number FROM jobs WHERE owner = ? AND owner != x'' AND number < ? ORDER BY "
                      "number DESC LIMIT ?",
                      owner, before, count);
        job_slice found;
        for (; row.next(); --count) {
            found.rest_before = count == 1 ? row.integer(1) : 0;
            if (std::optional<job_status> job = status_of(row.text(0))) {
                found.jobs.push_back(std::move(*job));
            }
        }
        return found;
    }

    schedule_times times_of_schedule(const std::string& name) override {
        if (last_run_of(name) == 0) {
            database_.change("INSERT OR IGNORE INTO schedules VALUES(?, ?)", name, now());
        }
        return {as_time(last_run_of(name)), as_time(now())};
    }

    std::vector<unreported_end> take_unreported(std::size_t count) override {
        const auto due = [&] {
            return database_.query(
                "SELECT id FROM jobs WHERE report_due > 0 AND report_due <= ? ORDER BY report_due LIMIT ?",
                now(), count);
        };
        std::vector<unreported_end> taken;
        if (!due().next()) {
            return taken;
        }
        database_.begin();
        for (sql_query row = due(); row.next();) {
            const job_status job = row_of(row.text(0)).value_or(job_status{});
            taken.push_back({job, as_time(now()) - job.ended});
        }
        for (const unreported_end& each : taken) {
            postpone_report(each.job, settings().lease);
        }
        return taken;
    }

    void postpone_report(const job_status& ended, std::optional<std::chrono::milliseconds> delay) override {
        database_.change(
            "UPDATE jobs SET report_due = ? WHERE id = ? AND attempts = ? AND state = ? AND report_due > 0",
            delay ? now() + delay->count() : 0, ended.id, ended.attempts, ended.state);
    }

    std::optional<taken_job> take(std::span<const std::string> routes) override {
        if (totals().bytes >= settings().max_bytes_to_start() || !next_of(routes)) {
            return std::nullopt;
        }
        database_.begin();
        const std::optional<std::int64_t> number = next_of(routes);
        if (!number) {
            return std::nullopt;
        }
        database_.change(
            "UPDATE jobs SET state = 1, attempts = attempts + 1, process = ?, started = ? WHERE number = ?",
            process(), now(), *number);
        return load(*number);
    }

    void end(const attempt_end& outcome) override {
        database_.begin();
        if (!progress_of(outcome.which)) {
            return;
        }
        const std::string& id = outcome.which.id;
        if (outcome.retry_after) {
            database_.change("UPDATE jobs SET state = 0, progress = 0, error = ?, due = ? WHERE id = ?",
                             outcome.error, now() + outcome.retry_after->count(), id);
            return;
        }
        if (outcome.next == state::queued) {
            database_.change(
                "UPDATE jobs SET state = 0, attempts = attempts - 1, progress = 0, started = 0 WHERE id = ?",
                id);
            return;
        }
        const std::string request = outcome.next == state::failed ? contents_of(id) : "";
        database_.change(
            "UPDATE jobs SET state = ?, error = ?, ended = ?, progress = max(progress, ?), request_size = ? "
            "WHERE id = ?",
            outcome.next, outcome.error, now(), outcome.next == state::succeeded, request.size(), id);
        request.empty() ? add_contents(id, outcome.response) : set_contents(id, request + outcome.response);
    }

    std::vector<attempt> report(std::span<const progress_report> held) override {
        std::vector<attempt> unwanted;
        for (const auto& [which, progress] : held) {
            if (const std::optional<double> stored = progress_of(which); !stored) {
                unwanted.push_back(which);
            } else if (*stored != progress) {
                database_.change("UPDATE jobs SET progress = ? WHERE id = ? AND state = 1", progress,
                                 which.id);
            }
        }
        return unwanted;
    }

    store_totals tidy() override {
        has_tidied_ = true;
        if (processes_) {
            recover_from_dead_processes();
            fail_jobs_without_a_route();
        }
        if (database_.query("SELECT 1 FROM jobs WHERE state = 0 AND due > 0 AND due <= ?", now()).next()) {
            database_.change(
                "UPDATE jobs SET due = 0 WHERE number IN (SELECT number FROM jobs WHERE state = 0 AND due > "
                "0 AND due <= ? LIMIT ?)",
                now(), tidy_step_);
        }
        const std::int64_t too_old = now() - settings().keep.count();
        if (database_
                .query("SELECT 1 FROM jobs WHERE state > 1 AND ended <= ? AND NOT (report_due AND ?)",
                       too_old, setup_.reports_ends)
                .next()) {
            database_.change(
                "DELETE FROM jobs WHERE number IN "
                "(SELECT number FROM jobs WHERE state > 1 AND ended <= ? AND NOT (report_due AND ?) LIMIT ?)",
                too_old, setup_.reports_ends, tidy_step_);
        }
        has_tidied_ = database_.is_writing();
        store_totals counted = totals();
        counted.delayed = database_.integer("SELECT count(*) FROM jobs WHERE state = 0 AND due > 0");
        return counted;
    }

    void commit() override {
        if (processes_ && database_.is_writing()) {
            keep_reserve(database_, has_new_jobs_);
        }
        database_.commit();
        has_new_jobs_ = false;
        if (std::exchange(has_tidied_, false)) {
            tidy_step_ = std::min(tidy_step_ + tidy_step_ / 2 + 1, max_tidy_step);
        }
    }

    void roll_back() noexcept override {
        database_.roll_back();
        database_.checkpoint();
        has_new_jobs_ = false;
        if (std::exchange(has_tidied_, false)) {
            tidy_step_ = std::max(tidy_step_ / 8, 1);
        }
    }

private:
    [[nodiscard]] const job_settings& settings() const noexcept { return setup_.settings; }
    [[nodiscard]] std::int64_t process() const noexcept { return processes_ ? processes_->own_number() : 0; }

    [[nodiscard]] std::int64_t now() const {
        const auto time = setup_.clock ? opened_ + (setup_.clock->now() - opened_by_clock_)
                                       : std::chrono::system_clock::now();
        return time.time_since_epoch() / std::chrono::milliseconds{1};
    }

    store_totals totals() {
        sql_query row = database_.query("SELECT queued, stored, bytes FROM totals");
        return row.next() ? store_totals{row.integer(0), row.integer(1), row.integer(2)}
                          : throw store_error{"it is damaged: it has no totals"};
    }

    static timestamp as_time(std::int64_t stored) noexcept {
        return timestamp{std::chrono::milliseconds{stored}};
    }

    std::optional<job_status> status_of(const std::string& id) {
        std::optional<job_status> job = row_of(id);
        return job && job->viewer != viewer_of_removed ? std::move(job) : std::nullopt;
    }

    std::optional<job_status> row_of(const std::string& id) {
        sql_query row = database_.query(
            "SELECT viewer, state, progress, attempts, created, started, ended, error, route, owner, note, "
            "iif(state = 0, due, 0), number FROM jobs WHERE id = ?",
            id);
        if (!row.next()) {
            return std::nullopt;
        }
        return job_status{.id = id,
                          .viewer = row.text(0),
                          .state = static_cast<state>(row.integer(1)),
                          .progress = row.real(2),
                          .attempts = static_cast<int>(row.integer(3)),
                          .created = as_time(row.integer(4)),
                          .started = as_time(row.integer(5)),
                          .ended = as_time(row.integer(6)),
                          .error = row.text(7),
                          .route = row.text(8),
                          .owner = row.text(9),
                          .note = row.text(10),
                          .due = as_time(row.integer(11)),
                          .serial = row.integer(12)};
    }

    std::string contents_of(const std::string& id) {
        sql_query row =
            database_.query("SELECT bytes FROM jobs JOIN contents USING (number) WHERE id = ?", id);
        return row.next() ? row.text(0) : "";
    }

    void add_contents(const std::string& id, const std::string& bytes) {
        database_.change("INSERT INTO contents SELECT number, ? FROM jobs WHERE id = ?", bytes, id);
    }

    /// The triggers count insertions and deletions.
    void set_contents(const std::string& id, const std::string& bytes) {
        database_.change("DELETE FROM contents WHERE number = (SELECT number FROM jobs WHERE id = ?)", id);
        add_contents(id, bytes);
    }

    std::int64_t last_run_of(const std::string& schedule) {
        return database_.integer("SELECT last_run FROM schedules WHERE name = ?", schedule);
    }

    std::optional<receipt> find_by_key(const new_job& job) {
        if (job.key.empty()) {
            return std::nullopt;
        }
        sql_query row = database_.query(
            "SELECT id, fingerprint FROM jobs WHERE key = ? OR (key = ? AND (? OR (client = ? AND "
            "fingerprint = ?)))",
            job.key, job.unscoped_key, job.is_anonymous, job.work.client, job.fingerprint);
        if (!row.next()) {
            return std::nullopt;
        }
        if (row.text(1) != job.fingerprint) {
            return receipt{verdict::key_reused};
        }
        const std::optional<job_status> earlier = status_of(row.text(0));
        return earlier ? receipt{verdict::repeated, *earlier} : receipt{verdict::key_spent};
    }

    std::int64_t bytes_of(std::int64_t client) {
        return database_.integer("SELECT bytes FROM usage WHERE client = ?", client);
    }

    bool has_room_for(const job_work& work, std::int64_t stored_bytes) {
        const std::int64_t size = std::ssize(work.request);
        if (stored_bytes + size <= settings().max_bytes) {
            return true;
        }
        const std::int64_t share =
            settings().max_bytes / (database_.integer("SELECT clients FROM totals") + 1);
        return stored_bytes + size <= settings().max_bytes_within_share() &&
               bytes_of(static_cast<std::int64_t>(work.client)) + size <= share;
    }

    template <class... Values>
    std::optional<double> first_rank(const char* sql, const Values&... values) {
        sql_query row = database_.query(sql, values...);
        return row.next() ? std::optional{row.real(0)} : std::nullopt;
    }

    /// A job ranks one step behind its client's last, or else one step behind the head of the queue.
    receipt insert(const new_job& job) {
        const job_work& work = job.work;
        if (!job.run.schedule.empty() && as_time(last_run_of(job.run.schedule)) >= job.run.time) {
            return {verdict::key_spent};
        }
        const std::int64_t created = now();
        const std::int64_t due =
            job.not_before > as_time(created) ? job.not_before.time_since_epoch().count() : 0;
        const std::optional<double> head = first_rank(
            "SELECT turn FROM jobs WHERE state = 0 AND route = ? AND due = 0 AND level = ? ORDER BY turn "
            "LIMIT 1",
            work.route, work.level);
        const std::optional<double> clients_last = first_rank(
            "SELECT turn FROM jobs INDEXED BY queued_by_client "
            "WHERE state = 0 AND route = ? AND due = 0 AND level = ? AND client = ? ORDER BY turn DESC LIMIT "
            "1",
            work.route, work.level, work.client);

        const store_totals held = totals();
        if (held.queued >=
            (clients_last || due > 0 ? settings().max_queue_for_repeat_client() : settings().max_queue)) {
            return {verdict::queue_full};
        }
        if (held.stored >= settings().max_stored) {
            return {verdict::too_many};
        }
        if (!has_room_for(work, held.bytes)) {
            return {verdict::too_large};
        }
        has_new_jobs_ = true;
        database_.change(
            "INSERT INTO jobs(id, viewer, key, fingerprint, route, level, client, weight, timeout, "
            "repeatable, turn, created, "
            "due, owner, note, max_attempts, has_hook) VALUES(?, ?, nullif(?, x''), ?, ?, ?, ?, ?, ?, ?, ?, "
            "?, ?, ?, ?, ?, ?)",
            job.id, job.viewer, job.key, job.fingerprint, work.route, work.level, work.client, work.weight,
            work.timeout.count(), work.repeatable, clients_last.value_or(head.value_or(0)) + 1 / work.weight,
            created, due, owner_of_viewer(job.viewer), job.note, job.max_attempts, job.has_hook);
        database_.change("INSERT INTO contents VALUES(last_insert_rowid(), ?)", work.request);
        if (!job.run.schedule.empty()) {
            database_.change("REPLACE INTO schedules VALUES(?, ?)", job.run.schedule,
                             std::max<std::int64_t>(created, job.run.time.time_since_epoch().count()));
        }
        return {verdict::stored, status_of(job.id).value_or(job_status{})};
    }

    struct waiting_job {
        std::int64_t number;
        std::int64_t level;
        double rank;
        std::int64_t client;
    };

    template <class... Values>
    std::optional<waiting_job> first_waiting(const char* sql, const Values&... values) {
        sql_query row = database_.query(sql, values...);
        if (!row.next()) {
            return std::nullopt;
        }
        return waiting_job{row.integer(0), row.integer(1), row.real(2), row.integer(3)};
    }

    bool may_start(const waiting_job& job) { return bytes_of(job.client) <= settings().max_bytes; }

    std::optional<std::int64_t> next_of(std::span<const std::string> routes) {
        std::optional<waiting_job> best;
        for (const std::string& route : routes) {
            std::optional<waiting_job> next = first_waiting(
                "SELECT number, level, turn, client FROM jobs INDEXED BY queued "
                "WHERE state = 0 AND route = ? AND due = 0 ORDER BY level DESC, turn LIMIT 1",
                route);
            if (next && !may_start(*next)) {
                const std::int64_t highest = next->level;
                next.reset();
                for (std::int64_t level = highest; level >= 0 && !next; --level) {
                    next = first_that_may_start(route, level);
                }
            }
            if (next && (!best || next->level > best->level)) {
                best = next;
            }
        }
        return best ? std::optional{best->number} : std::nullopt;
    }

    /// It looks at each client's first job, as those that are held back may have very many.
    std::optional<waiting_job> first_that_may_start(const std::string& route, std::int64_t level) {
        const auto of_client_after = [&](std::int64_t client) {
            return first_waiting(
                "SELECT number, level, turn, client FROM jobs INDEXED BY queued_by_client "
                "WHERE state = 0 AND route = ? AND level = ? AND client > ? AND due = 0 "
                "ORDER BY client, turn LIMIT 1",
                route, level, client);
        };
        std::optional<waiting_job> first;
        for (auto each = of_client_after(INT64_MIN); each; each = of_client_after(each->client)) {
            const bool is_earlier =
                !first || std::pair{each->rank, each->number} < std::pair{first->rank, first->number};
            if (is_earlier && may_start(*each)) {
                first = each;
            }
        }
        return first;
    }

    taken_job load(std::int64_t number) {
        sql_query row = database_.query(
            "SELECT id, attempts, route, level, client, weight, timeout, repeatable, bytes "
            "FROM jobs LEFT JOIN contents USING (number) WHERE number = ?",
            number);
        if (!row.next()) {
            throw store_error{"it is damaged: its index has a job that its table lacks"};
        }
        return {{row.text(0), static_cast<int>(row.integer(1))},
                {.route = row.text(2),
                 .level = static_cast<priority>(row.integer(3)),
                 .client = static_cast<std::uint64_t>(row.integer(4)),
                 .weight = row.real(5),
                 .timeout = std::chrono::milliseconds{row.integer(6)},
                 .repeatable = row.integer(7) != 0,
                 .request = row.text(8)}};
    }

    /// Nothing unless it is the job's present attempt.
    std::optional<double> progress_of(const attempt& which) {
        sql_query row = database_.query(
            "SELECT progress FROM jobs WHERE id = ? AND +state = 1 AND attempts = ? AND process = ?",
            which.id, which.number, process());
        return row.next() ? std::optional{row.real(0)} : std::nullopt;
    }

    void recover_from_dead_processes() {
        std::vector<std::int64_t> dead;
        for (sql_query row = database_.query("SELECT DISTINCT process FROM jobs WHERE state = 1");
             row.next();) {
            if (!processes_->is_alive(row.integer(0))) {
                dead.push_back(row.integer(0));
            }
        }
        for (const std::int64_t each : dead) {
            database_.change(
                "UPDATE jobs SET state = 0, progress = 0, due = ? "
                "WHERE state = 1 AND process = ? AND repeatable AND attempts % iif(max_attempts, "
                "max_attempts, ?) != 0",
                now() + settings().retry_pause.count(), each, settings().max_attempts);
            database_.change(
                "UPDATE jobs SET state = ?, ended = ?, error = iif(repeatable, ?, ?), "
                "request_size = ifnull((SELECT length(bytes) FROM contents WHERE number = jobs.number), 0) "
                "WHERE state = 1 AND process = ?",
                state::failed, now(), lost_too_often, lost_once, each);
        }
    }

    /// During a restart, the other process may have the route. So this waits until there is no other.
    void fail_jobs_without_a_route() {
        for (std::string route = queued_route_after(""); !route.empty(); route = queued_route_after(route)) {
            if (std::ranges::count(setup_.routes, route) > 0) {
                continue;
            }
            if (processes_->is_alone()) {
                database_.change(
                    "UPDATE jobs SET state = ?, ended = ?, error = ?, "
                    "request_size = ifnull((SELECT length(bytes) FROM contents WHERE number = jobs.number), "
                    "0) "
                    "WHERE number IN (SELECT number FROM jobs WHERE state = 0 AND route = ? LIMIT ?)",
                    state::failed, now(), route_has_gone, route, tidy_step_);
            }
        }
    }

    std::string queued_route_after(std::string_view route) {
        sql_query row = database_.query(
            "SELECT route FROM jobs WHERE state = 0 AND route > ? ORDER BY route LIMIT 1", route);
        return row.next() ? row.text(0) : "";
    }

    store_setup setup_;
    sql_database database_;
    std::optional<presence> processes_;  // Empty in memory.
    std::int64_t last_change_ = 0;
    /// It shrinks after a failure, as a full disk leaves room only for a small transaction.
    int tidy_step_ = max_tidy_step;
    // What the open transaction has done.
    bool has_new_jobs_ = false;
    bool has_tidied_ = false;
    std::chrono::system_clock::time_point opened_ = std::chrono::system_clock::now();
    async::time_point opened_by_clock_ = async::now(setup_.clock);
};

}  // namespace

std::unique_ptr<job_store> open_sqlite_store(store_setup setup) {
    return std::make_unique<sqlite_store>(std::move(setup));
}

}  // namespace sluice::detail::jobs
