#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <sqlite3.h>

namespace tracker {

/// One connection to an SQLite file, for one thread. Failures throw `std::runtime_error`.
class database {
public:
    using value = std::variant<std::int64_t, std::string>;
    using row = std::vector<std::string>;

    explicit database(const std::string& file);

    std::vector<row> query(const char* sql, const std::vector<value>& values = {});
    /// Rolls back if `work` throws.
    void transaction(const std::function<void()>& work);

private:
    void check(int result) const;

    std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
};

}  // namespace tracker
