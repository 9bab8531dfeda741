#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <sluice/executor/backend.hpp>

namespace sluice {

/// The backends that settings can name. It starts with the built-in ones. Not thread-safe.
class backend_registry {
public:
    using factory = std::function<std::unique_ptr<backend>(const backend_setup&)>;

    backend_registry();

    /// `keys` are the backend's own settings. They may stay in a file while another backend is chosen.
    /// Throws `config_error` if the name is taken.
    void add(const std::string& name, factory make, std::vector<std::string> keys = {});
    /// The same for a class that is constructed from a `backend_setup`.
    template <std::derived_from<backend> Backend>
    void add(const std::string& name, std::vector<std::string> keys = {}) {
        add(
            name, [](const backend_setup& setup) { return std::make_unique<Backend>(setup); },
            std::move(keys));
    }

    /// Hands over a pool that the application owns, and that runs `threads` jobs at once. `submit` is called
    /// as `backend::submit` is. The pool must go on working until the app has stopped.
    void add(const std::string& name, std::size_t threads, std::function<void(ticket)> submit);

    [[nodiscard]] std::vector<std::string> names() const;
    /// A backend that is not started yet. Throws `std::out_of_range` if there is none of that name.
    [[nodiscard]] std::unique_ptr<backend> make(const std::string& name, const backend_setup& setup) const;

private:
    struct entry {
        factory make;
        std::vector<std::string> keys;
    };

    std::map<std::string, entry> entries_;
};

}  // namespace sluice
