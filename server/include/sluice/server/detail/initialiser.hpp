#pragma once

#include <array>
#include <new>
#include <type_traits>
#include <utility>

// Tells `int offset = 0;` from `int offset;`. The language has no way to ask, and neither of these two works
// with both compilers.
namespace sluice::detail {

#ifdef __clang__

/// Clang cannot construct libstdc++ 12's strings while compiling, but its constructors leave such a member
/// alone.
template <class T, auto Pointer>
bool is_written_by_construction() {
    static const bool written = [] {
        constexpr unsigned char mark = 0xA5;
        alignas(T) std::array<unsigned char, sizeof(T)> room;
        for (volatile unsigned char& each : room) {
            each = mark;
        }
        T* const record = ::new (room.data()) T;
        const bool changed = *reinterpret_cast<const volatile unsigned char*>(&(record->*Pointer)) != mark;
        record->~T();
        return changed;
    }();
    return written;
}

#else

template <class T, auto Pointer>
constexpr bool read_after_construction() {
    T record;
    const auto value = record.*Pointer;
    return value == value;
}

/// g++ may merge the stores around such a member, and so write it too. But reading it is no constant
/// expression. Nor is anything with a `T` that is not a literal type, for which this cannot tell.
template <class T, auto Pointer>
bool is_written_by_construction() {
    return requires { typename std::bool_constant<read_after_construction<T, Pointer>()>; };
}

#endif

/// For a member whose initial value is zero.
template <class T, auto Pointer>
bool has_initialiser() {
    if constexpr (std::is_scalar_v<std::remove_reference_t<decltype(std::declval<T&>().*Pointer)>>) {
        return is_written_by_construction<T, Pointer>();
    } else {
        return false;
    }
}

}  // namespace sluice::detail
