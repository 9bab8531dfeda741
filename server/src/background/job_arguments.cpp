#include <algorithm>

#include <sluice/io/detail/packing.hpp>
#include <sluice/server/background.hpp>

#include "http/request_data.hpp"

namespace sluice {

progress progress::from_request(const request& req) noexcept {
    detail::stored_job_signals* const job = detail::request_data::of(req).stored_job;
    return progress{job ? &job->progress : nullptr};
}

current_job current_job::from_request(const request& req) {
    const auto* const job = req.find<current_job>();
    return job ? *job : current_job{};
}

std::string current_job::to_bytes() const {
    return detail::packer{}.text(id).number(static_cast<std::size_t>(attempt)).bytes;
}

current_job current_job::from_bytes(std::string_view bytes) {
    detail::unpacker in{bytes};
    return {in.string(), static_cast<int>(in.number())};
}

void progress::report(double done) const noexcept {
    if (shown_) {
        shown_->store(done > 0 ? std::min(done, 1.0) : 0, std::memory_order_relaxed);  // NaN counts as 0.
    }
}

}  // namespace sluice
