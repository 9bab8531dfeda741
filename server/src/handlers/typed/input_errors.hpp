#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include <sluice/server/detail/shape.hpp>
#include <sluice/server/problem.hpp>

namespace sluice::detail {

/// Where a value is in the input. Each place lives on the stack while its value is read.
struct input_place {
    const input_place* parent = nullptr;  // Null for the whole input.
    std::string_view key{};
    std::size_t index = SIZE_MAX;  // For an item of a list.
};

/// Collects what is wrong with one input, and refuses it with a `problem` of status 400.
class input_errors {
public:
    static constexpr std::size_t max_errors = 20;

    /// The messages call a value "the `part` 'name'", and the whole input `whole`.
    input_errors(std::string_view part, std::string_view whole) noexcept : part_{part}, whole_{whole} {}

    /// `complaint` is as in "must be even". At `max_errors`, it throws.
    [[gnu::cold, gnu::noinline]] void add(const input_place& where, std::string_view complaint);
    /// `found` is as in "a string". It is empty if the kind of value was right.
    [[gnu::cold, gnu::noinline]] void add_unfit(const input_place& where, const shape& expected,
                                                std::string_view found = {});
    [[gnu::cold, gnu::noinline]] void add_missing(const input_place& where, const shape& expected);
    /// `where` is the record's place.
    [[gnu::cold, gnu::noinline]] void add_missing(const input_place& where, const type_rules& record,
                                                  const member_rules& member);
    [[gnu::cold, gnu::noinline]] void add_unknown(const input_place& where, const type_rules& record);

    [[nodiscard]] std::size_t count() const noexcept { return errors_.size(); }
    void throw_if_any() {
        if (!errors_.empty()) {
            refuse();
        }
    }

private:
    [[noreturn]] void refuse();

    std::string_view part_;
    std::string_view whole_;
    std::vector<input_error> errors_;
    std::string advice_;
};

/// Reads a scalar or a converted value from plain text, inside any optionals.
void read_from_text(slot target, std::string_view text, const input_place& where, input_errors& errors);

}  // namespace sluice::detail
