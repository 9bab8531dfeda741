#pragma once

#include <array>
#include <new>
#include <type_traits>
#include <utility>

// Distinguishes `int offset = 0;` from `int offset;`. C++ has no way to ask, and no one technique works with
// both compilers.
namespace sluice::detail {

#ifdef __clang__

/// Checks at run time, as Clang cannot construct libstdc++ 12's strings at compile time. Its constructors do
/// not write a member that has no initialiser.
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

/// Checks at compile time, as g++ may merge neighbouring stores and so write a member that has no
/// initialiser. Reading such a member is not a constant expression. Always false if `T` is not a literal
/// type.
template <class T, auto Pointer>
bool is_written_by_construction() {
    return requires { typename std::bool_constant<read_after_construction<T, Pointer>()>; };
}

#endif

/// For a member whose initial value is zero.
template <class T, auto Pointer>
bool has_initialiser() {
    if constexpr (std::is_scalar_v<std::remove_reference_t<decltype(std::declval<T&>().*Pointer)>> &&
                  requires { ::new T; }) {
        return is_written_by_construction<T, Pointer>();
    } else {
        return false;
    }
}

}  // namespace sluice::detail
