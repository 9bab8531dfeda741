#include "handlers/middleware/encoded_once.hpp"

#include <algorithm>

#include "dispatch/service.hpp"
#include "plumbing/bulk_queue.hpp"

namespace sluice::detail {

namespace {

shared_body::encoding& encoding_of(const shared_body& plain, const content_coding& coding, int level) {
    const std::scoped_lock lock{plain.mutex};
    const auto found = std::ranges::find_if(plain.encodings, [&](const shared_body::encoding& each) {
        return each.coding == &coding && each.level == level;
    });
    return found != plain.encodings.end()
               ? *found
               : plain.encodings.emplace_back(shared_body::encoding{&coding, level});
}

task<std::string> encode_aside(std::string_view text, const request_data& req, const content_coding& coding,
                               int level) {
    std::string encoded;
    step_body encode = [&](const std::stop_token&) { encoded = coding.encode_at_once(text, level); };
    light_workers& light_pools = request_host::of(req.context).served().light_pools;
    task<> encoding = light_pools.run_bulk(text.size() > encoder::slice_bytes,
                                           light_workers::work::compressing, req, std::move(encode));
    co_await std::move(encoding);
    encoded.shrink_to_fit();
    co_return encoded;
}

}  // namespace

task<std::shared_ptr<const shared_body>> encode_once(const shared_body& plain, const request_data& req,
                                                     const content_coding& coding, int level) {
    using enum shared_body::encoding::state;
    shared_body::encoding& wanted = encoding_of(plain, coding, level);
    std::unique_lock lock{plain.mutex};
    while (wanted.progress == in_progress) {
        const auto ended = wanted.waiting.emplace_back(std::make_shared<async::detail::wakeup>());
        lock.unlock();
        co_await ended->wait();
        lock.lock();
    }
    if (wanted.progress == done) {
        co_return wanted.body;
    }
    wanted.progress = in_progress;
    lock.unlock();

    std::optional<std::string> encoded;
    try {
        encoded = co_await encode_aside(plain.text, req, coding, level);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next request tries
    }
    const auto made = encoded && encoded->size() < plain.text.size()
                          ? std::make_shared<const shared_body>(std::move(*encoded))
                          : nullptr;
    lock.lock();
    wanted.progress = encoded ? done : absent;
    wanted.body = made;
    const auto waiting = std::exchange(wanted.waiting, {});
    lock.unlock();
    std::ranges::for_each(waiting, &async::detail::wakeup::notify);
    if (made && plain.on_growth) {
        plain.on_growth(sizeof(shared_body) + made->text.size());
    }
    co_return made;
}

}  // namespace sluice::detail
