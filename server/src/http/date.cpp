#include "http/date.hpp"

#include <fmt/chrono.h>

namespace sluice::detail {

http_date::http_date(std::time_t time) noexcept : time_{time} {
    std::tm parts{};
    ::gmtime_r(&time, &parts);
    fmt::format_to_n(text_.data(), length, "{:%a, %d %b %Y %H:%M:%S} GMT", parts);
}

}  // namespace sluice::detail
