#include "warning.hpp"

#include <exception>
#include <string>

namespace sluice::threadpool::detail {

void warn_of_exception(const async::logger& log, std::string_view problem) noexcept {
    try {
        log.warn(std::string{problem} + ": " + async::detail::describe(std::current_exception()));
    } catch (...) {
        log.warn(problem);
    }
}

}  // namespace sluice::threadpool::detail
