#include "dispatch/answer_sizes.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include "http/request_data.hpp"

namespace sluice::detail {

namespace {

constexpr unsigned steady_streak = 3;

/// The lowest bit tells the two kinds of key apart.
struct answer_keys {
    explicit answer_keys(const request_data& request) noexcept {
        constexpr std::uint64_t mixer = 0x9E3779B97F4A7C15U;
        const std::hash<std::string_view> hash;
        const auto body_class = static_cast<std::uint64_t>(std::bit_width(request.body().size() / 1024));
        const std::uint64_t route = std::hash<const void*>{}(request.matched_pattern);
        const std::uint64_t mixed = (route * mixer + body_class + hash(request.method_name)) * mixer;
        alike = (mixed ^ (mixed >> 29U)) << 1U;
        target = (alike ^ hash(request.target_text)) | 1U;
    }

    std::uint64_t alike;
    std::uint64_t target;
};

bool are_about_equal(std::uint64_t one, std::uint64_t other) noexcept {
    return one <= other + other / 4 && other <= one + one / 4;
}

}  // namespace

answer_sizes::entry answer_sizes::find(std::uint64_t key) const noexcept {
    const entry found = entries_[key % entries_.size()].load(std::memory_order_relaxed);
    return found.key == key >> 32U ? found : entry{};
}

void answer_sizes::store(std::uint64_t key, std::uint64_t kibibytes, unsigned streak) noexcept {
    constexpr std::uint64_t most = (1U << 28U) - 1;
    const entry made{static_cast<std::uint32_t>(key >> 32U),
                     static_cast<std::uint32_t>(std::min(kibibytes, most) & most), streak & 15U};
    entries_[key % entries_.size()].store(made, std::memory_order_relaxed);
}

void answer_sizes::learn(const request_data& request, std::uint64_t bytes) noexcept {
    const answer_keys keys{request};
    const std::uint64_t kibibytes = bytes > negligible_bytes ? bytes / 1024 : 0;
    const bool has_changed = !are_about_equal(find(keys.target).kibibytes, kibibytes);
    if (has_changed) {
        store(keys.target, kibibytes, 0);
    }
    const entry alike = find(keys.alike);
    if (kibibytes > 2 * std::uint64_t{alike.kibibytes} || 2 * kibibytes < alike.kibibytes) {
        store(keys.alike, kibibytes, 0);
    } else if (has_changed && alike.streak < steady_streak) {
        store(keys.alike, kibibytes, alike.streak + 1U);
    }
}

answer_sizes::forecast answer_sizes::expected_for(const request_data& request) const noexcept {
    const answer_keys keys{request};
    if (const entry same = find(keys.target); same.kibibytes > 0) {
        return {std::uint64_t{same.kibibytes} * 1024, forecast::basis::same_target};
    }
    const entry alike = find(keys.alike);
    return {std::uint64_t{alike.kibibytes} * 1024,
            alike.streak == steady_streak ? forecast::basis::all_alike : forecast::basis::last_alike};
}

}  // namespace sluice::detail
