#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/server/request.hpp>

namespace sluice::detail {

struct route;

/// What is behind every `request`. Its views point into `head`, which at first is the receive
/// buffer itself: only a request that outlives one read is copied.
struct request_data : request {
    std::string_view head;
    std::string_view method_name;
    std::string_view target_text;
    std::string_view encoded_path;
    std::string_view encoded_query;
    std::vector<field> fields;
    std::string content;

    const route* matched = nullptr;
    std::vector<std::string_view> encoded_params;  // In the order of the pattern.
    std::string_view backend_label;

    std::stop_source stop{std::nostopstate};  // Gets a state once the handler is going to outlast a call.
    std::atomic<sluice::stop_reason> why_stopped{sluice::stop_reason::none};

    /// Copies the head to where the request owns it, if it is not there yet, and adds `more` to it.
    void keep_head(std::string_view more = {});
    /// Makes it ready for another request, keeping a modest amount of memory.
    void clear() noexcept;

    static const request_data& of(const request& req) noexcept {
        return static_cast<const request_data&>(req);
    }

private:
    std::vector<char> own_head_;
};

}  // namespace sluice::detail
