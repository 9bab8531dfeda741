#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/executor/backend_registry.hpp>
#include <sluice/executor/executor.hpp>

namespace sluice::detail {

struct installed_backend;

/// The executors of one program, made from the `[executors]` settings. For one thread at a time.
class executor_set {
public:
    explicit executor_set(async::logger log);
    ~executor_set();

    [[nodiscard]] backend_registry& backends() noexcept { return backends_; }

    /// Reads the settings, leaving mistakes for their `check()`. Starts nothing.
    void configure(const options& section);
    /// Throws `config_error`, which names `user`, if there is no such executor.
    [[nodiscard]] executor& find(std::string_view name, std::string_view user);
    void start();
    /// Joins the workers. Every job must have ended.
    void stop() noexcept;

private:
    [[nodiscard]] std::unique_ptr<installed_backend> read_backend(const std::string& name,
                                                                  const options& settings) const;

    async::logger log_;
    backend_registry backends_;
    std::map<std::string, executor, std::less<>> executors_;
};

}  // namespace sluice::detail
