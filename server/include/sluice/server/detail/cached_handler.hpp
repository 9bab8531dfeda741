#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <boost/mp11/algorithm.hpp>

#include <sluice/server/detail/cache_key.hpp>
#include <sluice/server/detail/handler.hpp>
#include <sluice/server/routing/route_options.hpp>

// Connects a user's cached function to routes.

namespace sluice {
struct cache_options;
}

namespace sluice::detail {

struct no_key_function {};

struct key_reader {
    void (*read)(const request&, cache_key&) = nullptr;
    /// The `shape_in_target` of each argument.
    std::vector<shape::getter> shapes{};
};

[[nodiscard]] std::shared_ptr<cached_handler> make_cached_handler(const cache_options& options,
                                                                  per_request<std::string> own_key,
                                                                  key_reader read);
/// Without `arguments`, all of them.
void remove_answers(const cached_handler& function, const std::optional<std::string>& arguments);

/// A function that is no handler has no arguments here, and `make_handler` reports it.
template <class Function>
struct cached_signature {
    static_assert(!makes_own_handler<Function>, "cached() takes a function, or a batched one");
    using arguments = type_list<>;
    using answer = void;
};

template <has_signature Function>
struct cached_signature<Function> {
    template <class... Parameters>
    using returned = std::decay_t<std::invoke_result_t<const Function&, Parameters...>>;

    using arguments = boost::mp11::mp_transform<std::remove_cvref_t, parameter_list<Function>>;
    using answer = typename answer_of<boost::mp11::mp_apply<returned, parameter_list<Function>>>::type;
};

template <class Item>
struct arguments_in_item : std::type_identity<type_list<Item>> {};
template <class... Arguments>
struct arguments_in_item<std::tuple<Arguments...>> : std::type_identity<type_list<Arguments...>> {};

template <class Batched>
    requires makes_own_handler<Batched> && (!has_signature<Batched>) &&
             requires { typename Batched::item_type; }
struct cached_signature<Batched> {
    using arguments = typename arguments_in_item<typename Batched::item_type>::type;
    using answer = typename Batched::result_type;
};

template <class Function>
using key_parts_of = boost::mp11::mp_copy_if<typename cached_signature<Function>::arguments, is_key_part>;

/// Whether the answer can depend on nothing in the request but the key's parts.
template <class Function, class Signature = cached_signature<Function>>
inline constexpr bool has_own_key =
    boost::mp11::mp_all_of<typename Signature::arguments, hides_nothing>::value &&
    ignores_request<typename Signature::answer>;

template <class... Parts>
void read_key([[maybe_unused]] const request& req, [[maybe_unused]] cache_key& key) {
    (key_part<Parts>::read(req, key), ...);
}

template <class Function>
[[nodiscard]] std::shared_ptr<cached_handler> make_cached_handler(const cache_options& options,
                                                                  per_request<std::string> own_key) {
    const auto reader = []<class... Parts>(type_list<Parts...>) -> key_reader {
        return {read_key<Parts...>, {shape_in_target<Parts>...}};
    };
    return make_cached_handler(options, std::move(own_key), reader(key_parts_of<Function>{}));
}

/// The members of `cached` whose parameters follow from the handler's.
template <class... Parts>
class removals {
public:
    void remove(const typename key_part<Parts>::value&... values) const {
        std::string arguments;
        (key_part<Parts>::write(arguments, values), ...);
        remove_answers(*handler_, std::move(arguments));
    }

    void clear() const { remove_answers(*handler_, std::nullopt); }

protected:
    explicit removals(std::shared_ptr<cached_handler> made) noexcept : handler_{std::move(made)} {}

    std::shared_ptr<cached_handler> handler_;
};

template <class Function, class Key>
using removals_for =
    boost::mp11::mp_rename<std::conditional_t<std::is_same_v<Key, no_key_function>, key_parts_of<Function>,
                                              boost::mp11::mp_push_front<key_parts_of<Function>, own_key>>,
                           removals>;

}  // namespace sluice::detail
