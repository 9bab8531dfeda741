#pragma once

#include <memory>
#include <string>

namespace sluice {

namespace detail {
class executor_set;
class job;
struct executor_state;
}  // namespace detail

/// A named place for heavy work. Settings choose the backend that runs it. Safe from any thread.
class executor {
public:
    explicit executor(std::string name);
    ~executor();
    executor(const executor&) = delete;
    executor& operator=(const executor&) = delete;

    [[nodiscard]] const std::string& name() const noexcept { return name_; }

private:
    friend detail::executor_set;
    friend detail::job;

    std::string name_;
    std::unique_ptr<detail::executor_state> state_;
};

}  // namespace sluice
