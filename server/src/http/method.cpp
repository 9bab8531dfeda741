#include "http/method.hpp"

#include <algorithm>
#include <array>

#include <llhttp.h>

#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {
namespace {

#define SLUICE_METHOD_NAME(number, name, text) names[number] = #text;
constexpr auto method_names = [] {
    std::array<std::string_view, 64> names{};
    HTTP_METHOD_MAP(SLUICE_METHOD_NAME)
    return names;
}();
#undef SLUICE_METHOD_NAME

}  // namespace

std::string_view known_method(std::string_view method) noexcept {
    const auto* const found = std::ranges::find(method_names, method);
    return found == method_names.end() || method == "CONNECT" ? std::string_view{} : *found;
}

bool is_idempotent_method(std::string_view method) noexcept {
    return list_contains("GET,HEAD,OPTIONS,TRACE,PUT,DELETE", method);
}

std::string_view method_numbered(std::uint8_t number) noexcept {
    return method_names[number];
}

}  // namespace sluice::detail
