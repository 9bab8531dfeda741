#include "sleeping_workers.hpp"

#include <utility>

#ifdef __linux__
#include <semaphore.h>
#else
#include <semaphore>
#endif

namespace sluice::threadpool::detail {
namespace {

#ifdef __linux__
/// libstdc++'s own spins before it sleeps, and can miss a release (GCC bug 104928).
class binary_semaphore {
public:
    explicit binary_semaphore(unsigned count) noexcept { ::sem_init(&native_, 0, count); }
    binary_semaphore(const binary_semaphore&) = delete;
    binary_semaphore& operator=(const binary_semaphore&) = delete;
    ~binary_semaphore() { ::sem_destroy(&native_); }

    void release() noexcept { ::sem_post(&native_); }
    void acquire() noexcept {
        while (::sem_wait(&native_) != 0) {  // interrupted by a signal
        }
    }

private:
    sem_t native_{};
};
#else
using std::binary_semaphore;
#endif

}  // namespace

struct sleeping_workers::sleeper {
    binary_semaphore alarm{0};
    sleeper* earlier = nullptr;
};

void sleeping_workers::sleep(std::unique_lock<std::mutex>& lock) {
    sleeper self;
    self.earlier = std::exchange(latest_, &self);
    lock.unlock();
    self.alarm.acquire();
    lock.lock();
    --waking_;
}

void sleeping_workers::unlock_and_wake(std::unique_lock<std::mutex>& lock, std::size_t queued) noexcept {
    sleeper* const chosen = latest_ && waking_ < queued ? &take_latest() : nullptr;
    lock.unlock();
    if (chosen) {
        chosen->alarm.release();
    }
}

void sleeping_workers::wake_all() noexcept {
    while (latest_) {
        take_latest().alarm.release();
    }
}

sleeping_workers::sleeper& sleeping_workers::take_latest() noexcept {
    ++waking_;
    return *std::exchange(latest_, latest_->earlier);
}

}  // namespace sluice::threadpool::detail
