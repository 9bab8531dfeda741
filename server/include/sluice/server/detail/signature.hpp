#pragma once

#include <type_traits>

namespace sluice::detail {

template <class... Types>
struct type_list {};

template <class Result, class... Parameters, bool Nothrow>
type_list<Parameters...> parameters_of(Result (*)(Parameters...) noexcept(Nothrow));

template <class Result, class Class, class... Parameters, bool Nothrow>
type_list<Parameters...> parameters_of(Result (Class::*)(Parameters...) const noexcept(Nothrow));

template <class Function>
auto parameters_of(const Function&) -> decltype(parameters_of(&Function::operator()));

/// A function, or an object with one `operator()`, which is `const` and no template.
template <class Function>
concept has_signature = requires(Function function) { parameters_of(function); };

template <class Function>
using parameter_list = decltype(parameters_of(std::declval<Function>()));

}  // namespace sluice::detail
