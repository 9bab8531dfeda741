#include "database.hpp"

#include <stdexcept>

namespace tracker {

database::database(const std::string& file) {
    sqlite3* opened = nullptr;
    const int result = sqlite3_open(file.c_str(), &opened);
    handle_.reset(opened);
    check(result);
    sqlite3_busy_timeout(opened, 5000);
}

std::vector<database::row> database::query(const char* sql, const std::vector<value>& values) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), sql, -1, &prepared, nullptr));
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement{prepared, sqlite3_finalize};
    for (int place = 1; const value& each : values) {
        const auto* const text = std::get_if<std::string>(&each);
        check(text ? sqlite3_bind_text64(prepared, place, text->data(), text->size(), nullptr, SQLITE_UTF8)
                   : sqlite3_bind_int64(prepared, place, std::get<std::int64_t>(each)));
        ++place;
    }
    std::vector<row> rows;
    int result = SQLITE_ROW;
    while ((result = sqlite3_step(prepared)) == SQLITE_ROW) {
        row& added = rows.emplace_back();
        for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
            const auto* const text = reinterpret_cast<const char*>(sqlite3_column_text(prepared, column));
            added.emplace_back(text ? text : "");
        }
    }
    check(result);
    return rows;
}

void database::transaction(const std::function<void()>& work) {
    query("BEGIN IMMEDIATE");
    try {
        work();
        query("COMMIT");
    } catch (...) {
        sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
        throw;
    }
}

void database::check(int result) const {
    if (result != SQLITE_OK && result != SQLITE_DONE) {
        throw std::runtime_error{std::string{"SQLite: "} + sqlite3_errmsg(handle_.get())};
    }
}

}  // namespace tracker
