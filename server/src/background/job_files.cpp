#include "background/job_files.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <sluice/io/detail/packing.hpp>
#include <sluice/server/detail/from_text.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "http/unguessable_id.hpp"
#include "plumbing/sigpipe_guard.hpp"

namespace sluice::detail::jobs {

namespace {

/// Each file counts as at least this much, so `jobs.max_file_bytes` also bounds the number of files.
constexpr std::uint64_t min_counted_bytes = 1 << 20;
/// A body's file is written before its job is stored.
constexpr std::chrono::minutes longest_submission{10};
/// No request or response begins with this number.
constexpr std::size_t mark_of_file = UINT32_MAX;

struct found_file {
    std::string name;
    attempt of;
    std::uint64_t client = 0;
    std::uint64_t bytes = 0;
    bool is_old = false;
};

/// It leaves out whatever else is in the folder.
std::vector<found_file> files_in(const std::filesystem::path& folder) {
    std::vector<found_file> all;
    std::error_code failure;
    for (const std::filesystem::directory_entry& each :
         std::filesystem::directory_iterator{folder, failure}) {
        found_file found{each.path().filename(), {}};
        std::string_view rest = found.name;
        found.of.id = cut(rest, '.');
        const auto number = from_text<int>(std::string{cut(rest, '.')});
        const auto client = from_text<std::uint64_t>(std::string{cut(rest, '.')});
        if (number && client && rest.size() == found.of.id.size()) {
            found.of.number = *number;
            found.client = *client;
            const std::uint64_t size = each.file_size(failure);
            found.bytes = std::max(failure ? 0 : size, min_counted_bytes);
            found.is_old =
                each.last_write_time(failure) < std::chrono::file_clock::now() - longest_submission;
            all.push_back(std::move(found));
        }
    }
    return all;
}

/// A job that has failed keeps its body, for a retry.
bool is_needed_by(const job_status& job, int attempt) noexcept {
    if (attempt == 0) {
        return job.state != state::succeeded && job.state != state::cancelled;
    }
    return attempt == job.attempts && job.state != state::queued && job.state != state::cancelled;
}

bool sync_folder(const std::filesystem::path& folder) {
    const descriptor opened{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    return opened && ::fsync(opened.get()) == 0;
}

}  // namespace

job_files::writer::writer(job_files& all, const attempt& of, std::uint64_t client, std::uint64_t size)
    : all_{&all},
      client_{client},
      is_result_{of.number > 0},
      name_{fmt::format("{}.{}.{}.{}", of.id, of.number, client, unguessable_id())} {
    reserve(size);
    const bool is_new = ::mkdir(all.folder_.c_str(), S_IRWXU) == 0;
    check(is_new ? sync_folder(all.folder_ / "..") : errno == EEXIST);
    file_ = descriptor{
        ::open(all.path_of(name_).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR)};
    check(static_cast<bool>(file_));
}

job_files::writer::~writer() {
    if (file_) {
        all_->remove(name_);
    }
}

void job_files::writer::check(bool has_worked) const {
    if (!has_worked) {
        const std::string why = fmt::format("a job's file cannot be written in '{}': {}",
                                            all_->folder_.string(), std::generic_category().message(errno));
        all_->log_.error(why);
        throw store_error{why};
    }
}

/// The last quarter is for results, and for clients that have no file, so that a flood locks nobody out.
void job_files::writer::reserve(std::uint64_t size) {
    size = std::max(size, min_counted_bytes);
    if (size <= reserved_) {
        return;
    }
    const std::scoped_lock lock{all_->mutex_};
    std::uint64_t& of_client = all_->bytes_by_client_[client_];
    const std::uint64_t limit = is_result_ || of_client == 0 ? all_->max_bytes_ : all_->max_bytes_ / 4 * 3;
    if (all_->bytes_ + size - reserved_ > limit) {
        throw no_room{
            fmt::format("the jobs' files would take more than {} bytes (jobs.max_file_bytes)", limit)};
    }
    all_->bytes_ += size - reserved_;
    of_client += size - std::exchange(reserved_, size);
}

void job_files::writer::append(std::string_view bytes) {
    reserve(written_ += bytes.size());
    const sigpipe_guard guard;
    while (!bytes.empty()) {
        const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
        check(count >= 0);
        bytes.remove_prefix(static_cast<std::size_t>(count));
    }
}

void job_files::writer::append(const descriptor& from, std::uint64_t size) {
    reserve(written_ += size);
    const sigpipe_guard guard;
    check(::ftruncate(file_.get(), static_cast<off_t>(written_)) ==
          0);  // A sweep counts all of it from now on.
    for (off_t offset = 0; std::cmp_less(offset, size);) {
        check(::sendfile(file_.get(), from.get(), &offset, size - static_cast<std::uint64_t>(offset)) > 0);
    }
}

std::string job_files::writer::keep() {
    check(all_->is_temporary_ || (::fsync(file_.get()) == 0 && sync_folder(all_->folder_)));
    file_ = {};
    return name_;
}

job_files::job_files(const job_settings& settings, async::logger log)
    : folder_{settings.folder.empty()
                  ? std::filesystem::temp_directory_path() / ("sluice-jobs-" + unguessable_id())
                  : std::filesystem::absolute(settings.folder)},
      is_temporary_{settings.folder.empty()},
      max_bytes_{settings.max_file_bytes},
      log_{std::move(log)} {}

job_files::~job_files() {
    if (std::error_code ignored; is_temporary_) {
        std::filesystem::remove_all(folder_, ignored);
    }
}

void job_files::remove(const std::string& name) const noexcept {
    ::unlink(path_of(name).c_str());
}

void job_files::mark_stored(const std::string& name) {
    stored_.insert(name);
}

void job_files::sweep(job_store& store, disk_threads& disk) {
    const std::vector<found_file> files = files_in(folder_);
    std::vector<std::string> ids(files.size());
    std::ranges::transform(files, ids.begin(), [](const found_file& each) { return each.of.id; });
    const std::vector<std::optional<job_status>> jobs = store.find(ids);

    std::set<std::string> stored;
    std::map<std::uint64_t, std::uint64_t> by_client;
    std::uint64_t total = 0;
    for (std::size_t index = 0; index < files.size(); ++index) {
        const found_file& file = files[index];
        const std::optional<job_status>& job = jobs[index];
        const bool may_be_on_its_way = file.of.number == 0 && !file.is_old && !stored_.contains(file.name);
        if (job ? is_needed_by(*job, file.of.number) : may_be_on_its_way) {
            total += file.bytes;
            by_client[file.client] += file.bytes;
        } else {
            disk.post([path = path_of(file.name)] { ::unlink(path.c_str()); });
        }
        if (job || stored_.contains(file.name)) {
            stored.insert(file.name);
        }
    }
    stored_ = std::move(stored);
    const std::scoped_lock lock{mutex_};
    bytes_ = total;
    bytes_by_client_ = std::move(by_client);
}

std::string with_file(const std::string& name, std::string_view packed) {
    return packer{}.number(mark_of_file).text(name).bytes.append(packed);
}

std::string take_file_name(std::string& stored) {
    unpacker in{stored};
    if (stored.size() < packed_number_bytes || in.number() != mark_of_file) {
        return {};
    }
    std::string name = in.string();
    stored.erase(0, stored.size() - in.rest.size());
    return name;
}

}  // namespace sluice::detail::jobs
