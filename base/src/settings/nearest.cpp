#include <algorithm>
#include <cstddef>

#include <sluice/settings/detail/nearest.hpp>

namespace sluice::detail {
namespace {

/// How many letters to insert, remove, replace or swap with a neighbour to turn `from` into `to`.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
    for (std::size_t i = 0; i <= from.size(); ++i) {
        for (std::size_t j = 0; j <= to.size(); ++j) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const std::size_t replacement = from[i - 1] == to[j - 1] ? 0 : 1;
            cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + replacement});
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
                cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost.back().back();
}

}  // namespace

std::optional<std::string> nearest(std::string_view name, const std::vector<std::string>& candidates) {
    const auto distance = [wanted = fold_name(name)](const std::string& candidate) {
        return edit_distance(wanted, fold_name(candidate));
    };
    const auto best = std::ranges::min_element(candidates, {}, distance);
    if (best == candidates.end() || 3 * distance(*best) > std::max(name.size(), best->size())) {
        return std::nullopt;
    }
    return *best;
}

std::string fold_name(std::string_view name) {
    std::string folded{name};
    for (char& letter : folded) {
        if (letter >= 'A' && letter <= 'Z') {
            letter = static_cast<char>(letter - 'A' + 'a');
        } else if (letter == '-') {
            letter = '_';
        }
    }
    return folded;
}

}  // namespace sluice::detail
