#include "support/thread_ration.hpp"

#include <atomic>
#include <cerrno>
#include <climits>

#include <dlfcn.h>
#include <pthread.h>

namespace {

std::atomic<int> threads_left{INT_MAX};

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                              void* argument) {
    static const auto real =
        reinterpret_cast<decltype(&pthread_create)>(::dlsym(RTLD_NEXT, "pthread_create"));
    return threads_left-- > 0 ? real(thread, attributes, body, argument) : EAGAIN;
}

namespace sluice::testing {

thread_ration::thread_ration(int count) {
    threads_left = count;
}

thread_ration::~thread_ration() {
    threads_left = INT_MAX;
}

}  // namespace sluice::testing
