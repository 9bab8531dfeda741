#include <sluice/metrics/detail/metric_changes.hpp>
#include <sluice/sluice.hpp>

#include "dispatch/processes/call_format.hpp"
#include "runtime/settings/inherited.hpp"
#include "targets/target.hpp"

// What the processes of one server send each other, and what a stored job has attached.

namespace sluice::fuzz {
namespace {

template <class Unpack>
void try_to_unpack(Unpack unpack) {
    try {
        unpack();
    } catch (const detail::undecodable&) {    // NOLINT(bugprone-empty-catch): it is refused
    } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it is refused
    }
}

std::string packed_problem(const problem& cause) {
    detail::packer out;
    detail::pack_problem(out, cause);
    return out.bytes;
}

void check_messages(std::string_view input) {
    try_to_unpack([input] {
        detail::unpacker in{input};
        const std::string packed = packed_problem(detail::unpack_problem(in));
        detail::unpacker again{packed};
        expect(packed_problem(detail::unpack_problem(again)) == packed, "a problem travels whole");
    });
    try_to_unpack([input] {
        detail::unpacker in{input};
        detail::timeline times;
        metrics registry;
        detail::unpack_records(in, times, registry);
        std::ignore = registry.to_text();
    });
    try_to_unpack([input] {
        const std::string packed = detail::pack_settings(detail::unpack_settings(input));
        expect(detail::pack_settings(detail::unpack_settings(packed)) == packed, "settings travel whole");
    });
    try_to_unpack([input] { std::ignore = roles::from_bytes(input); });
    try_to_unpack([input] { std::ignore = trace_context::from_bytes(input); });
    try_to_unpack([input] { std::ignore = current_job::from_bytes(input); });
}

std::string sample_of_records() {
    metrics registry;
    detail::metric_changes changes{registry, [](std::string_view) { return true; }};
    registry.counter("pictures_total", "", {{"kind", "png"}}).add();
    registry.gauge("level", "").set(2);
    registry.histogram("sizes", "", {}, {1, 10}).observe(5);
    detail::timeline times;
    times.add({.name = "decoding", .attributes = {{"pages", 2.5}, {"kind", std::string{"png"}}}});
    detail::packer out;
    detail::pack_records(out, times, changes);
    return out.bytes;
}

}  // namespace

target messages_target() {
    return {"messages",
            check_messages,
            {packed_problem(problem{status::conflict, "no"}), sample_of_records(),
             current_job{"abc", 2}.to_bytes(),
             detail::pack_settings(settings::from_toml("a = 1\nb.c = ['x', 'y']\nd = 0.5\ne = true\n"))}};
}

}  // namespace sluice::fuzz
