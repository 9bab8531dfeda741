#include <sluice/server/problem.hpp>

namespace sluice {

problem::problem(status code, const std::string& detail, std::vector<input_error> errors)
    : problem{code, detail} {
    errors_ = std::make_shared<const std::vector<input_error>>(std::move(errors));
}

std::span<const input_error> problem::errors() const noexcept {
    return errors_ ? *errors_ : std::span<const input_error>{};
}

}  // namespace sluice
