// Each function has mistakes that must not compile, one for each macro, and then their cures.

#include <cstddef>
#include <string>

#include <sluice/executor/executor.hpp>

namespace sluice::testing {

task<> step_with_an_owning_lambda(executor& workers) {
#if defined(STEP_OWNING_LAMBDA)
    co_await workers.run([owned = std::string{"text"}] { return owned.size(); });
#else
    auto named = [owned = std::string{"text"}] { return owned.size(); };
    co_await workers.run(named);
    co_await workers.run(take(named));

    const std::string borrowed = "text";
    co_await workers.run([&borrowed, count = std::size_t{1}] { return borrowed.size() + count; });
#endif
}

task<> step_with_an_owning_argument(executor& workers) {
    const auto length = [](const std::string& text) { return text.size(); };
#if defined(STEP_OWNING_ARGUMENT)
    co_await workers.run(length, std::string{"text"});
#else
    std::string named = "text";
    co_await workers.run(length, named);
    co_await workers.run(length, take(named));
    co_await workers.run(length, "text");
#endif
}

}  // namespace sluice::testing
