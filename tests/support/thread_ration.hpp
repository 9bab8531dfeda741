#pragma once

namespace sluice::testing {

/// While this lives, the process can start only that many more threads.
class thread_ration {
public:
    explicit thread_ration(int count);
    ~thread_ration();
    thread_ration(const thread_ration&) = delete;
    thread_ration& operator=(const thread_ration&) = delete;
};

}  // namespace sluice::testing
