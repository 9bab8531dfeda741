#pragma once

#include <span>
#include <vector>

#include "catalogue.hpp"

namespace search {

struct neighbour {
    float squared_distance;
    std::size_t id;

    auto operator<=>(const neighbour&) const = default;
};

/// Finds nearest neighbours by brute force. Reading the index once for a whole batch is what makes batches
/// pay. It keeps its buffers between calls, so it is for one thread.
class matcher {
public:
    static constexpr std::size_t neighbours_each = 12;

    matcher();

    /// For each picture, its nearest ones, nearest first.
    std::vector<std::vector<neighbour>> find(const catalogue& known,
                                             const std::vector<std::span<const std::byte>>& pictures);

private:
    /// Sets `products_[picture * count + row]` to the dot product of each picture and each of those rows.
    void multiply(const float* rows, std::size_t count, std::size_t pictures);

    std::vector<float> queries_;
    std::vector<float> products_;
};

}  // namespace search
