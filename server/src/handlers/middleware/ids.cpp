#include "handlers/middleware/ids.hpp"

#include <random>

#include <sluice/io/detail/entropy.hpp>

#include "http/request_data.hpp"

namespace sluice::detail {

namespace {

std::mt19937_64& id_generator() {
    static thread_local std::mt19937_64 generator = [] {
        std::seed_seq seed{random_bits(), random_bits(), random_bits(), random_bits()};  // 32 bits of each.
        return std::mt19937_64{seed};
    }();
    return generator;
}

}  // namespace

double random_fraction() {
    return std::uniform_real_distribution{}(id_generator());
}

std::string random_id(std::size_t digits) {
    std::mt19937_64& generator = id_generator();
    std::string id(digits, '0');
    std::uint64_t bits = 0;
    for (std::size_t index = 0; index < digits; ++index, bits >>= 4U) {
        bits = index % 16 == 0 ? std::max<std::uint64_t>(generator(), 1) : bits;
        id[index] = std::string_view{"0123456789abcdef"}[bits % 16];
    }
    return id;
}

void add_to_log_prefix(request& req, std::string_view id, std::string_view label) {
    std::string& prefix = static_cast<request_data&>(req).context.trace_tag;
    prefix.append(prefix.empty() ? "" : " ").append(label).append(id);
}

}  // namespace sluice::detail
