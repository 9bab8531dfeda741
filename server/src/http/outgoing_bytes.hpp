#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <sluice/server/http/response.hpp>

namespace sluice::detail {

/// Bytes that wait to be sent: a string of their own, or a body that other responses have too.
struct outgoing_bytes {
    std::string own;
    std::shared_ptr<const shared_text> shared{};

    [[nodiscard]] std::string_view view() const noexcept { return shared ? shared->text : own; }
    [[nodiscard]] std::size_t size() const noexcept { return view().size(); }

    void release() noexcept {
        std::string{}.swap(own);
        shared.reset();
    }
};

}  // namespace sluice::detail
