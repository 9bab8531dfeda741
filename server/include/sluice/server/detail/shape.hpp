#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/server/detail/type_rules.hpp>
#include <sluice/server/detail/value_kind.hpp>

namespace sluice::detail {

/// A type-erased pointer to a value.
struct slot {
    void* value = nullptr;
    const shape* type = nullptr;

    template <class T>
    [[nodiscard]] T& as() const noexcept {
        return *static_cast<T*>(value);
    }
};

/// A reference to a function that reads or writes one item of a container. Only a map's items have a key.
class item_visitor {
public:
    template <std::invocable<slot, slot> Function>
    item_visitor(const Function& function) noexcept
        : function_{&function}, call_{[](const void* erased, slot item, slot key) {
              (*static_cast<const Function*>(erased))(item, key);
          }} {}

    void operator()(slot item, slot key = {}) const { call_(function_, item, key); }

private:
    const void* function_;
    void (*call_)(const void* function, slot item, slot key);
};

template <class... Items>
struct item_types {
    template <class T>
    static constexpr bool has_vector = (std::same_as<T, std::vector<Items>> || ...);
};
using common_items =
    item_types<std::string, double, float, std::int32_t, std::int64_t, std::uint32_t, std::uint64_t>;

/// A run-time description of a type, so that the code that reads, writes and describes values is compiled
/// once, in the library. Shapes refer to each other through functions, which lets a type contain itself.
struct shape {
    using getter = const shape& (*)();

    value_kind kind;
    /// The size of an integer, a number or an enum.
    std::uint8_t bytes = 0;
    bool is_signed = false;
    /// Text is a `std::string`, unless it is a `std::string_view`.
    bool is_view = false;
    bool is_set = false;
    /// Whether equal containers can have their items in different orders.
    bool is_unordered = false;
    /// Whether it is a `std::vector` of one of the `common_items`, which the library reads and writes
    /// directly.
    bool is_common_vector = false;
    /// Whether making or converting one runs code that is not sluice's.
    bool has_user_code = false;
    /// Whether what is written for it can be data that it does not own.
    bool may_view = false;
    void (*reset)(void* value) = nullptr;
    /// For scalars and converted types: whether it equals a value-initialised one.
    bool (*is_zero)(const void* value) = nullptr;

    /// For records and enums.
    const type_rules& (*rules)() = nullptr;

    // A converted type, an optional, an omittable and a variant are containers too, of at most one item.
    getter item = nullptr;
    getter key = nullptr;
    std::span<const getter> alternatives{};
    std::optional<std::size_t> fixed_size{};
    /// Has `fill` read a value-initialised item, and stores it. `index` is its place in a list, or the
    /// alternative of a variant. False if a converter has refused it.
    bool (*add)(void* container, std::size_t index, item_visitor fill) = nullptr;
    /// `visit` must not change the items.
    void (*for_each)(const void* container, item_visitor visit) = nullptr;

    // From a `converter`.
    std::string_view format{};
    std::string_view pattern{};
    std::string_view expected{};
};

}  // namespace sluice::detail
