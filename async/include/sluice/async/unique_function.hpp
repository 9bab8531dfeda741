#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace sluice::async {

template <class Signature>
class unique_function;

/// A `std::function` for move-only callables. A callable of up to five words is stored without allocating.
/// Calling an empty function throws `std::bad_function_call`. It owns the callable, and is as thread-safe as
/// the callable is.
template <class Result, class... Args>
class unique_function<Result(Args...)> {
public:
    unique_function() noexcept = default;
    unique_function(std::nullptr_t) noexcept {}

    /// A null pointer or an empty `std::function` gives an empty function.
    template <class F, class Stored = std::decay_t<F>>
        requires(!std::same_as<Stored, unique_function> && std::is_invocable_r_v<Result, Stored&, Args...>)
    unique_function(F&& callable) {  // NOLINT(bugprone-forwarding-reference-overload): constrained above
        if (is_null<Stored>(callable)) {
            return;
        }
        if constexpr (fits_inline<Stored>) {
            emplace<Stored>(std::forward<F>(callable));
        } else {
            emplace<boxed<Stored>>(std::make_unique<Stored>(std::forward<F>(callable)));
        }
    }

    unique_function(unique_function&& other) noexcept { take(other); }
    unique_function& operator=(unique_function&& other) noexcept {
        unique_function moved{std::move(other)};  // The callable that is replaced may own `other`.
        reset();
        take(moved);
        return *this;
    }
    ~unique_function() { reset(); }

    explicit operator bool() const noexcept { return operations_ != nullptr; }

    Result operator()(Args... args) const {  // NOLINT(performance-unnecessary-value-param): forwarded
        if (!operations_) {
            throw std::bad_function_call{};
        }
        return operations_->call(storage_.data(), std::forward<Args>(args)...);
    }

private:
    static constexpr std::size_t capacity = 5 * sizeof(void*);

    template <class F>
    static constexpr bool fits_inline =
        std::is_nothrow_move_constructible_v<F> && sizeof(F) <= capacity && alignof(void*) % alignof(F) == 0;

    template <class F>
    struct boxed {
        explicit boxed(std::unique_ptr<F> owned) noexcept : callable{std::move(owned)} {}
        decltype(auto) operator()(Args&&... args) {
            return std::invoke(*callable, std::forward<Args>(args)...);
        }
        std::unique_ptr<F> callable;
    };

    struct operations {
        Result (*call)(void* self, Args&&... args);
        void (*relocate)(void* from, void* to) noexcept;
        void (*destroy)(void* self) noexcept;
    };

    template <class F>
    static constexpr operations operations_of{
        [](void* self, Args&&... args) -> Result {
            return static_cast<Result>(std::invoke(*static_cast<F*>(self), std::forward<Args>(args)...));
        },
        [](void* from, void* to) noexcept {
            ::new (to) F(std::move(*static_cast<F*>(from)));
            static_cast<F*>(from)->~F();
        },
        [](void* self) noexcept { static_cast<F*>(self)->~F(); }};

    template <class F>
    static bool is_null(const F& callable) noexcept {
        if constexpr (std::is_pointer_v<F> || std::is_member_pointer_v<F> ||
                      requires { callable.target_type(); }) {
            return !callable;
        } else {
            return false;
        }
    }

    template <class F, class From>
    void emplace(From&& from) {
        ::new (storage_.data()) F(std::forward<From>(from));
        operations_ = &operations_of<F>;
    }

    void take(unique_function& other) noexcept {
        operations_ = std::exchange(other.operations_, nullptr);
        if (operations_) {
            operations_->relocate(other.storage_.data(), storage_.data());
        }
    }

    void reset() noexcept {
        if (const operations* held = std::exchange(operations_, nullptr)) {
            held->destroy(storage_.data());
        }
    }

    const operations* operations_ = nullptr;
    alignas(void*) mutable std::array<std::byte, capacity> storage_;
};

}  // namespace sluice::async
