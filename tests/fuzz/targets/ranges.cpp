#include <fmt/format.h>

#include "handlers/content/byte_range.hpp"
#include "http/conditions.hpp"
#include "targets/lone_request.hpp"

namespace sluice::fuzz {
namespace {

void check_ranges(std::string_view input) {
    const lone_request req{fields_from(input, {"Range", "If-Range", "If-None-Match", "If-Modified-Since",
                                               "If-Match", "If-Unmodified-Since"})};
    for (const std::uint64_t size :
         {std::uint64_t{0}, std::uint64_t{1}, std::uint64_t{1000}, std::uint64_t{UINT64_MAX}}) {
        const auto range = detail::select_range(req.header("Range").value_or(""), size);
        if (range && range->length > 0) {
            expect(range->offset < size && range->length <= size - range->offset,
                   "a range lies within the file");
            const auto again = detail::select_range(
                fmt::format("bytes={}-{}", range->offset, range->offset + range->length - 1), size);
            expect(again && again->offset == range->offset && again->length == range->length,
                   "Content-Range selects the same bytes");
        }
    }

    const detail::validators current{R"("v1")", 784'111'777};
    const std::optional<status> unmet = detail::unmet_condition(req, current);
    expect(unmet != status::not_modified || req.header("If-None-Match") || req.header("If-Modified-Since"),
           "only a client with a copy gets 304");
    expect(
        unmet != status::precondition_failed || req.header("If-Match") || req.header("If-Unmodified-Since"),
        "only a precondition gives 412");
    expect(detail::range_applies(req, current) || req.header("If-Range"), "only If-Range sets a range aside");
}

}  // namespace

target ranges_target() {
    return {"ranges",
            check_ranges,
            {"bytes=0-999\n\"v1\"\nW/\"v1\", \"v2\"\n\n*",
             "Bytes = -18446744073709551616\nSun, 06 Nov 1994 08:49:37 GMT\n\nSunday, 06-Nov-94 08:49:37 "
             "GMT\n\nSun Nov  6 08:49:37 1994",
             "bytes=5-,1-2"}};
}

}  // namespace sluice::fuzz
