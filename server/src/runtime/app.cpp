#include <cstdio>

#include <sluice/server/app.hpp>

#include "runtime/lifecycle.hpp"

namespace sluice {
namespace {

void print_now(std::FILE* stream, const std::string& text) {
    std::fputs(text.c_str(), stream);
    std::fflush(stream);
}

}  // namespace

app::app(sluice::settings settings, app_options options)
    : life_{std::make_shared<detail::lifecycle>(std::move(settings), std::move(options))} {
    router_ = &life_->served.routes;
}

app::~app() {
    life_->leave();
}

const settings& app::settings() const noexcept {
    return life_->settings;
}

backend_registry& app::backends() noexcept {
    return life_->executors.backends();
}

const async::logger& app::log() const noexcept {
    return life_->served.log;
}

void app::on_start(async::unique_function<void()> hook) {
    life_->start_hooks.push_back(std::move(hook));
}

int app::run() {
    try {
        life_->configure();
        if (settings().requested() == command::print_config) {
            print_now(stdout, settings().to_toml());
        } else if (settings().requested() == command::serve) {
            life_->start_hooks.emplace(life_->start_hooks.begin(),
                                       [this] { print_now(stdout, "listening on " + url() + "\n"); });
            life_->start(true);
            wait();
        }
        return 0;
    } catch (const config_error& mistake) {
        print_now(stderr, mistake.what() + std::string{"\n"});
        return 2;
    } catch (const std::exception& failure) {
        print_now(stderr, failure.what() + std::string{"\n"});
        return 1;
    }
}

void app::start() {
    life_->start(false);
}

void app::stop() noexcept {
    life_->stop();
}

void app::wait() {
    life_->wait();
}

std::uint16_t app::port() const noexcept {
    return life_->port();
}

std::string app::url() const {
    return life_->url();
}

}  // namespace sluice
