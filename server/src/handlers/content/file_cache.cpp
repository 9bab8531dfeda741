#include "handlers/content/file_cache.hpp"

#include <algorithm>

#include <linux/magic.h>
#include <sys/vfs.h>

#include <sluice/async/detail/resume_on.hpp>

#include "dispatch/exchange.hpp"
#include "plumbing/read_batch.hpp"

namespace sluice::detail {

namespace {

bool is_same_version(const struct stat& one, const struct stat& other) noexcept {
    const auto version = [](const struct stat& of) {
        return std::tie(of.st_dev, of.st_ino, of.st_size, of.st_ctim.tv_sec, of.st_ctim.tv_nsec);
    };
    return version(one) == version(other);
}

/// A file system's clock is coarse, so a file that has just changed can change again without a trace.
bool has_settled(const struct stat& facts) noexcept {
    using namespace std::chrono;
    const auto changed = seconds{facts.st_ctim.tv_sec} + nanoseconds{facts.st_ctim.tv_nsec};
    return system_clock::now().time_since_epoch() - changed >
           milliseconds{facts.st_ctim.tv_nsec == 0 ? 3000 : 50};
}

/// Over a network, only opening a file is sure to ask its server.
bool is_on_local_disk(const descriptor& file) noexcept {
    static constexpr std::array<std::uint32_t, 7> remote{NFS_SUPER_MAGIC,  CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                                         FUSE_SUPER_MAGIC, CEPH_SUPER_MAGIC, V9FS_MAGIC,
                                                         AFS_FS_MAGIC};
    struct statfs system{};
    return ::fstatfs(file.get(), &system) == 0 &&
           std::ranges::count(remote, static_cast<std::uint32_t>(system.f_type)) == 0;
}

}  // namespace

file_cache::file_cache(dispatcher& thread)
    : thread_{&thread}, expiry_{thread.context(), [this] {
                                    entries_.clear();
                                    held_bytes_ = 0;
                                }} {}

opened_file file_cache::open(const request_data& req, const std::string& root, const std::string& path) {
    if (!req.bulk || !async::detail::is_current(*req.context.origin) ||
        path.find('\0') != std::string::npos) {
        return open_beneath(root, path);
    }
    static constexpr char key = 0;
    const exchange& serving = exchange::of(req.context);
    const bool follows_user_code =
        !serving.matched()->handler.serves_folder || !serving.matched()->layers.empty();
    return serving.owner()
        .kept_for<file_cache>(&key, serving.owner())
        .find_or_open(root, path, follows_user_code ? 0 : read_batch::number());
}

opened_file file_cache::find_or_open(const std::string& root, const std::string& path, std::uint64_t batch) {
    key_.assign(root).append(1, '/').append(path).append(1, '\0').append(std::to_string(root.size()));
    if (const auto found = entries_.find(key_); found != entries_.end()) {
        entry& known = found->second;
        if (struct stat now{};
            (batch != 0 && known.checked_in == batch) ||
            (::stat(key_.c_str(), &now) == 0 && is_same_version(now, known.opened.facts))) {
            known.checked_in = batch;
            return known.opened;
        }
        held_bytes_ -=
            known.opened.kept->may_hold_contents ? static_cast<std::uint64_t>(known.opened.facts.st_size) : 0;
        entries_.erase(found);
    }
    opened_file opened = open_beneath(root, path);
    if (S_ISREG(opened.facts.st_mode) && has_settled(opened.facts)) {
        keep(opened, batch);
    }
    return opened;
}

void file_cache::keep(opened_file& opened, std::uint64_t batch) {
    const service& served = thread_->served();
    if (entries_.size() >= std::min<std::size_t>(served.connections.max() / 128, 1024) ||
        served.connections.is_near() || !is_on_local_disk(*opened.handle)) {
        return;
    }
    const auto size = static_cast<std::uint64_t>(opened.facts.st_size);
    const bool has_room =
        size <= max_held_file_bytes && !served.memory.is_tight() &&
        held_bytes_ + size <= std::min<std::uint64_t>(served.memory.size() / 256, 16U << 20U);
    held_bytes_ += has_room ? size : 0;
    opened.kept = std::make_shared<kept_answer>(kept_answer{.may_hold_contents = has_room});
    if (entries_.empty()) {
        expiry_.expire_after(std::chrono::seconds{1});
    }
    entries_.emplace(key_, entry{opened, batch});
}

}  // namespace sluice::detail
