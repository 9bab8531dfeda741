#include <sluice/async/detail/deliver.hpp>

namespace sluice::async::detail {

task<> supervise(task<> work, unique_function<void(std::exception_ptr)> on_end) {
    std::exception_ptr error;
    try {
        task<> owned = std::move(work);
        co_await std::move(owned);
    } catch (...) {
        error = std::current_exception();
    }
    on_end(std::move(error));
}

}  // namespace sluice::async::detail
