#include "matcher.hpp"

#include <algorithm>
#include <mutex>

#include <cblas.h>

namespace search {

matcher::matcher() {
    // The executor's workers are the parallelism. OpenBLAS's own threads would compete with them.
    static std::once_flag once;
    std::call_once(once, openblas_set_num_threads, 1);
}

void matcher::multiply(const float* rows, std::size_t count, std::size_t pictures) {
    constexpr int width = picture_bytes;
    const auto height = static_cast<int>(count);
    products_.resize(count * pictures);
    if (pictures == 1) {
        cblas_sgemv(CblasRowMajor, CblasNoTrans, height, width, 1, rows, width, queries_.data(), 1, 0,
                    products_.data(), 1);
    } else {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, static_cast<int>(pictures), height, width, 1,
                    queries_.data(), width, rows, width, 0, products_.data(), height);
    }
}

std::vector<std::vector<neighbour>> matcher::find(const catalogue& known,
                                                  const std::vector<std::span<const std::byte>>& pictures) {
    queries_.clear();
    std::vector<float> squared_lengths(pictures.size());
    std::ranges::transform(pictures, squared_lengths.begin(),
                           [this](auto each) { return append_row(each, queries_); });

    constexpr std::size_t rows_at_once = 2048;
    std::vector<std::vector<neighbour>> nearest(pictures.size());
    for (std::size_t first = 0; first < known.size(); first += rows_at_once) {
        const std::size_t count = std::min(rows_at_once, known.size() - first);
        multiply(known.row(first), count, pictures.size());
        for (std::size_t picture = 0; picture < pictures.size(); ++picture) {
            std::vector<neighbour>& best = nearest[picture];
            for (std::size_t row = 0; row < count; ++row) {
                const neighbour found{squared_lengths[picture] + known.squared_length(first + row) -
                                          2 * products_[picture * count + row],
                                      first + row};
                if (best.size() < neighbours_each || found.squared_distance < best.back().squared_distance) {
                    best.insert(std::ranges::upper_bound(best, found.squared_distance, {},
                                                         &neighbour::squared_distance),
                                found);
                    best.resize(std::min(best.size(), neighbours_each));
                }
            }
        }
    }
    return nearest;
}

}  // namespace search
