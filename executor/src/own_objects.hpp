#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

namespace sluice::detail {

struct worker_state;

/// One thread's object of one kind, which a renewal can replace from another thread.
class state_slot {
public:
    /// For its own thread. A renewal waits for the `release` of an object that a job has borrowed.
    [[nodiscard]] std::shared_ptr<void> borrow(bool is_for_job);
    void release() noexcept;
    /// Gives what it had. Null ends the slot.
    std::shared_ptr<void> set(std::shared_ptr<void> object) noexcept;

    /// Waits for its first object. False if it has ended.
    [[nodiscard]] bool is_alive();
    /// Returns once no job uses the old object, which it destroys.
    void replace(std::shared_ptr<void> object);

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::shared_ptr<void> object_;
    const void* in_use_ = nullptr;
    bool has_ended_ = false;
};

/// The objects of one thread. They are destroyed in reverse order, as a later one may use an earlier one. A
/// job sees the same objects from its start to its end.
class own_objects {
public:
    [[nodiscard]] static own_objects& on_demand();
    /// Null until the thread has made an object, and once it is ending. An app can outlive its thread's
    /// objects.
    static inline constinit thread_local own_objects* of_this_thread = nullptr;

    own_objects(const own_objects&) = delete;
    own_objects& operator=(const own_objects&) = delete;

    [[nodiscard]] void* find(const worker_state& kind);
    void* add(const std::shared_ptr<worker_state>& kind);
    /// Calls the factory. The result shares in the objects that it has used, which thus outlast a renewal.
    [[nodiscard]] std::shared_ptr<void> make(const worker_state& kind);

    void on_job_end() noexcept;
    /// The job keeps its objects, but no renewal waits for it.
    void let_renewals_pass() noexcept;
    /// A thread of the user's can serve one app after another.
    void drop_retired() noexcept;

private:
    struct entry {
        std::shared_ptr<worker_state> kind;
        std::shared_ptr<state_slot> slot;
        std::shared_ptr<void> borrowed{};
    };

    own_objects() noexcept { of_this_thread = this; }
    ~own_objects();

    std::vector<entry> entries_;
    std::vector<std::shared_ptr<void>>* used_by_factory_ = nullptr;
    /// On a loop, a coroutine can outlast its job's call, and may still refer to these.
    std::set<std::shared_ptr<void>> kept_;
};

}  // namespace sluice::detail
