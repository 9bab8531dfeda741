#pragma once

#include "database.hpp"
#include "model.hpp"

namespace tracker {

/// The tasks in a database, each as the JSON of its draft. For one thread; its calls block.
class task_store {
public:
    static void create_tables(const std::string& file);

    explicit task_store(const std::string& file) : database_{file} {}

    task add(draft given);
    std::optional<task> find(task_key key);
    std::vector<task> search(const filter& wanted);
    std::optional<task> update(task_key key, const change& wanted);
    bool remove(task_key key);
    totals count();

private:
    database database_;
};

}  // namespace tracker
