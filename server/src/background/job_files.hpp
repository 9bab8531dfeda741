#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include <sluice/async/logger.hpp>
#include <sluice/io/detail/descriptor.hpp>

#include "background/job_settings.hpp"
#include "background/job_store.hpp"
#include "plumbing/disk_threads.hpp"

namespace sluice::detail::jobs {

/// The large bodies and results of a store's jobs, each in a file named ID.ATTEMPT.CLIENT.RANDOM. A body has
/// the attempt 0. A file is whole on the disk before the store names it, and is deleted once the store no
/// longer needs it, by whichever process sees that first. Safe from any thread that may wait for the disk.
class job_files {
public:
    /// Deletes its file unless that is kept.
    class writer {
    public:
        /// Throws as `append` does. `size` is what is known of it in advance.
        writer(job_files& all, const attempt& of, std::uint64_t client, std::uint64_t size);
        ~writer();
        writer(const writer&) = delete;
        writer& operator=(const writer&) = delete;

        /// These throw `no_room`, or `store_error` if the disk fails.
        void append(std::string_view bytes);
        void append(const descriptor& from, std::uint64_t size);
        /// Makes it durable, and gives its name.
        [[nodiscard]] std::string keep();

    private:
        void reserve(std::uint64_t size);
        void check(bool has_worked) const;

        job_files* all_;
        std::uint64_t client_;
        bool is_result_;
        std::string name_;
        descriptor file_;
        std::uint64_t reserved_ = 0;
        std::uint64_t written_ = 0;
    };

    struct no_room : std::runtime_error {
        using std::runtime_error::runtime_error;
    };

    job_files(const job_settings& settings, async::logger log);
    ~job_files();
    job_files(const job_files&) = delete;
    job_files& operator=(const job_files&) = delete;

    [[nodiscard]] std::string path_of(const std::string& name) const { return folder_ / name; }
    void remove(const std::string& name) const noexcept;
    /// For the store's thread, once a body's job has been stored: from now on it goes with that job.
    void mark_stored(const std::string& name);

    /// For the store's thread: counts the files, and has `disk` delete those that no job needs.
    void sweep(job_store& store, disk_threads& disk);

private:
    std::filesystem::path folder_;
    bool is_temporary_;
    std::uint64_t max_bytes_;
    async::logger log_;
    std::set<std::string> stored_;  // The files whose jobs the last sweep has found.

    std::mutex mutex_;
    std::uint64_t bytes_ = 0;
    std::map<std::uint64_t, std::uint64_t> bytes_by_client_;
};

/// Marks a stored request or response as having its body in that file.
[[nodiscard]] std::string with_file(const std::string& name, std::string_view packed);
/// Removes that mark. Empty if there is none.
[[nodiscard]] std::string take_file_name(std::string& stored);

}  // namespace sluice::detail::jobs
