#include "http/field_lists.hpp"

#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

std::string combined_value(std::span<const field> fields, std::string_view name) {
    std::string list;
    for (const field& each : fields) {
        if (equals_ignoring_case(each.name, name)) {
            list.append(list.empty() ? "" : ", ").append(each.value);
        }
    }
    return list;
}

void add_vary(response& answer, std::string_view name) {
    if (!answer.header("Vary")) {
        answer.add_header("Vary", name);
        return;
    }
    std::string list = combined_value(answer.headers(), "Vary");
    if (!list_contains(list, name) && !list_contains(list, "*")) {
        answer.set_header("Vary", list.append(list.empty() ? "" : ", ").append(name));
    }
}

}  // namespace sluice::detail
