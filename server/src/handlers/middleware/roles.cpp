#include <algorithm>

#include <fmt/format.h>

#include <sluice/io/detail/packing.hpp>
#include <sluice/middleware/auth.hpp>

namespace sluice {

bool roles::has(std::string_view name) const noexcept {
    return std::ranges::find(names, name) != names.end();
}

std::string roles::to_bytes() const {
    detail::packer out;
    for (const std::string& each : names) {
        out.text(each);
    }
    return std::move(out.bytes);
}

roles roles::from_bytes(std::string_view bytes) {
    roles all;
    for (detail::unpacker in{bytes}; !in.rest.empty();) {
        all.names.push_back(in.string());
    }
    return all;
}

middleware require_role(const std::string& name) {
    auto guard = [name](const request& req) -> std::optional<response> {
        if (const auto* const held = req.find<roles>(); held && held->has(name)) {
            return std::nullopt;
        }
        return problem{status::forbidden, fmt::format("this needs the role '{}'", name)};
    };
    auto describe = [name](route_description& route) {
        route.roles.push_back(name);
        route.answers[status::forbidden];
    };
    return {std::move(guard), std::move(describe)};
}

}  // namespace sluice
