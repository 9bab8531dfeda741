#pragma once

#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include <sluice/server/http/form.hpp>
#include <sluice/server/http/parameters.hpp>
#include <sluice/server/typed/argument.hpp>
#include <sluice/server/typed/json.hpp>

// Turns a handler's arguments into the key of its answer.

namespace sluice::detail {

struct cache_key {
    /// What a removal names.
    std::string arguments;
    /// What else tells answers apart, such as the caller.
    std::string variant;
};

// Values of the same types give the same bytes only if they are equal.
void add_to_key(std::string& key, std::string_view text);
void add_to_key(std::string& key, slot value);
void add_to_key(std::string& key, std::span<const upload> files);
void add_to_key(std::string& key, const form_data& sent);

/// Has a `value` for each argument that sluice can see through.
template <class Argument>
struct key_part {};

template <class Argument, class T>
struct described_key_part {
    using value = T;
    static void write(std::string& key, const T& given) { detail::add_to_key(key, any_slot(given)); }
    static void read(const request& req, cache_key& key) {
        write(key.arguments, *Argument::from_request(req));
    }
};

template <fixed_name Name, class T>
struct key_part<path<Name, T>> : described_key_part<path<Name, T>, T> {};
template <fixed_name Name, class T>
struct key_part<header<Name, T>> : described_key_part<header<Name, T>, T> {};
template <class T>
struct key_part<query<T>> : described_key_part<query<T>, T> {};
template <class T, status Code>
struct key_part<json<T, Code>> : described_key_part<json<T, Code>, T> {};

template <class T>
struct key_part<form<T>> : described_key_part<form<T>, T> {
    static void read(const request& req, cache_key& key) {
        const auto sent = form<T>::from_request(req);
        key_part::write(key.arguments, *sent);
        detail::add_to_key(key.variant, sent.files());
    }
};

/// A struct's description need not have all its members, so that is not enough here.
template <class T>
    requires(!serializable<T> && has_text_form<T>())
struct key_part<attached<T>> : described_key_part<attached<T>, T> {};

template <serializable T>
struct key_part<attached<T>> {
    using value = T;
    static void write(std::string& key, const T& given) {
        detail::add_to_key(key, std::string{given.to_bytes()});
    }
    static void read(const request& req, cache_key& key) {
        write(key.arguments, *attached<T>::from_request(req));
    }
};

template <>
struct key_part<upload> {
    using value = upload;
    static void write(std::string& key, const upload& given) { add_to_key(key, std::span{&given, 1}); }
    static void read(const request& req, cache_key& key) { write(key.arguments, upload::from_request(req)); }
};

template <>
struct key_part<form_data> {
    using value = form_data;
    static void write(std::string& key, const form_data& given) { add_to_key(key, given); }
    static void read(const request& req, cache_key& key) {
        write(key.arguments, form_data::from_request(req));
    }
};

/// Stands for the text that a key function gives.
struct own_key;
template <>
struct key_part<own_key> {
    using value = std::string_view;
    static void write(std::string& key, std::string_view given) { add_to_key(key, given); }
};

/// The type of an argument that is read from the target. Null for any other.
template <class Argument>
inline constexpr shape::getter shape_in_target = nullptr;
template <fixed_name Name, class T>
inline constexpr shape::getter shape_in_target<path<Name, T>> = shape_of<T>;
template <class T>
inline constexpr shape::getter shape_in_target<query<T>> = shape_of<T>;

template <class Argument>
using is_key_part = std::bool_constant<requires { typename key_part<Argument>::value; }>;

template <class Argument>
using hides_nothing =
    std::bool_constant<is_key_part<Argument>::value || std::is_same_v<Argument, std::stop_token>>;

}  // namespace sluice::detail
