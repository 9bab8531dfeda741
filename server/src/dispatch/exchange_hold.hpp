#pragma once

#include <memory>

namespace sluice::detail {

class exchange;

struct exchange_let_go {
    void operator()(exchange* held) const noexcept;
};

/// Keeps an exchange from ending. For its I/O thread.
using exchange_hold = std::unique_ptr<exchange, exchange_let_go>;

}  // namespace sluice::detail
