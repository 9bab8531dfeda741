#include <sluice/server/settings.hpp>
#include <sluice/settings/detail/option_store.hpp>

#include "dispatch/processes/launch.hpp"
#include "runtime/settings/toml.hpp"

namespace sluice {

settings::settings() = default;

settings::settings(const settings& other)
    : options{other.store().clone()}, requested_{other.requested_}, worker_{other.worker_} {}

settings& settings::operator=(const settings& other) {
    return *this = settings{other};
}

settings settings::read_file(const std::string& file) {
    settings loaded;
    loaded.store().append(detail::read_toml_file(file, file));
    return loaded;
}

settings settings::from_toml(std::string_view text) {
    settings loaded;
    loaded.store().append(detail::read_toml(text, "<toml>"));
    return loaded;
}

bool settings::is_worker() const noexcept {
    return worker_ || detail::own_worker_config() != nullptr;
}

std::string settings::to_toml() const {
    return detail::without_passwords(detail::write_toml(store().effective()));
}

settings settings::reloaded() const {
    settings fresh;
    fresh.requested_ = requested_;
    fresh.worker_ = worker_;
    for (const detail::option_entry& entry : store().entries()) {
        if (entry.file.empty()) {
            fresh.store().append({entry});
        } else if (entry.key.empty()) {  // A file's first entry marks its place among the sources.
            fresh.store().append(detail::read_toml_file(entry.file, entry.origin));
        }
    }
    return fresh;
}

}  // namespace sluice
