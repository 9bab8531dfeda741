#include "background/job_settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail::jobs {

namespace {

constexpr std::string_view default_file = "sluice-jobs.db";

/// In systemd's `StateDirectory`, unless that would strand the jobs of a file in the working directory.
std::string place_of_default_file() {
    const char* const variable = std::getenv("STATE_DIRECTORY");  // NOLINT(concurrency-mt-unsafe): never set
    std::string_view folders = variable ? variable : "";
    const auto in_state = std::filesystem::path{cut(folders, ':')} / default_file;
    std::error_code ignored;
    const bool stays =
        std::filesystem::exists(default_file, ignored) && !std::filesystem::exists(in_state, ignored);
    return stays ? std::string{default_file} : in_state.string();
}

}  // namespace

job_settings::job_settings(const options& section) {
    using namespace std::chrono_literals;
    constexpr std::int64_t most = std::int64_t{1} << 50U;

    const std::string given = section.get("store", default_file);
    const std::string_view store = trim(given);
    section.allow("ca_file");
    section.allow("prefix");
    if (store.find("://") != std::string_view::npos) {
        redis = redis::read_server_settings(section, "store", "background");
    } else if (store.empty()) {
        section.reject("store", "expected the path of a file, a redis:// URL, or memory");
    } else if (store == default_file && !section.contains("store")) {
        is_default_store = true;
        file = place_of_default_file();
    } else if (!list_contains("memory,:memory:", store)) {
        file = section.path("store", default_file);
    }
    if (std::string given = section.path("folder", ""); !is_in_memory()) {
        folder = std::move(given);
    }
    if (folder.empty() && !file.empty()) {
        folder = file + "-files";
    }
    max_file_bytes = section.get("max_file_bytes", std::uint64_t{16} << 30U);
    max_queue = section.get("max_queue", std::int64_t{100'000}, 1, most);
    max_stored = section.get("max_stored", std::int64_t{2'000'000}, 1, most);
    max_bytes = section.get("max_bytes", std::int64_t{1} << 30U, 1024, most);
    max_job_bytes = section.get("max_job_bytes", std::size_t{32} << 20U, 1024, std::size_t{500} << 20U);
    keep = section.get("keep_ms", std::chrono::milliseconds{24h}, 1ms);
    max_attempts = section.get("max_attempts", 3, 1, 1000);
    retry_pause = section.get("retry_pause_ms", 1000ms);
    lease = section.get("lease_ms", 5000ms, 500ms);
    share = section.get("share", 0.5);
    allows_data_loss = section.get("allow_data_loss", false);
    if (const bool is_fraction = share > 0 && share <= 1; !is_fraction) {
        section.reject("share", "expected a number above 0, and at most 1");
    }
}

void job_settings::fit_into(std::uint64_t budget) noexcept {
    if (is_in_memory()) {
        const auto quarter = static_cast<std::int64_t>(budget / 4);
        max_bytes = std::min(max_bytes, quarter);
        max_stored = std::min(max_stored, quarter / 2 / bytes_for_a_row + 1);
        max_queue = std::min(max_queue, quarter / 4 / bytes_for_a_row + 1);
    }
}

}  // namespace sluice::detail::jobs
