#pragma once

#include <utility>

namespace sluice::detail {

/// The base of an argument that owns one value, and gives it by `*` and `->`.
template <class T>
class holder {
public:
    holder(T value) : value_(std::move(value)) {}

    T& operator*() & noexcept { return value_; }
    const T& operator*() const& noexcept { return value_; }
    T&& operator*() && noexcept { return std::move(value_); }
    T* operator->() noexcept { return &value_; }
    const T* operator->() const noexcept { return &value_; }

private:
    T value_;
};

}  // namespace sluice::detail
