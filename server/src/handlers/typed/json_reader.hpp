#pragma once

#include <bitset>
#include <string>
#include <unordered_map>

#include "handlers/typed/input_errors.hpp"
#include "handlers/typed/json_scanner.hpp"

namespace sluice::detail {

/// Reads JSON straight into a value, in one pass and without building a tree. It skips a value that does not
/// fit its type and goes on, so that one refusal lists several errors.
class json_reader {
public:
    explicit json_reader(const json_scanner& source) noexcept : in_{source} {}

    /// `target` is value-initialised. Throws a `problem` with status 400.
    void read_document(slot target);

private:
    using member_set = std::bitset<type_rules::max_members>;

    void read(slot target, const input_place& where);
    void read_integer(slot target, const input_place& where);
    void read_scalar(slot target, const input_place& where);
    void read_converted(slot target, const input_place& where);
    template <class Item>
    void read_vector(std::vector<Item>& items, const input_place& where);
    void read_list(slot target, const input_place& where);
    void read_map(slot target, const input_place& where);
    void read_record(slot target, const input_place& where);
    void read_member(void* record, const type_rules& rules, std::size_t index, member_set& given,
                     const input_place& where);
    void read_other_member(const type_rules& record, const input_place& where);
    void read_any(slot target, const input_place& where);

    void read_variant(slot target, const input_place& where);
    void read_alternative(slot target, std::size_t index, const input_place& where);
    void read_tagged(slot target, std::string_view name, const input_place& where);
    // These two give false, with nothing taken, if no alternative fits.
    [[nodiscard]] bool read_one_of_lists(slot target, const input_place& where);
    [[nodiscard]] bool read_one_of_scalars(slot target, const input_place& where);
    /// Skips a value that has the type's own JSON type, as do its items. Else it stops at the first that has
    /// not.
    [[nodiscard]] bool take_exactly(const shape& type);

    void skip_unfit(const shape& expected, const input_place& where);
    /// With a `tag_name`, it notes the tag of each object that it passes.
    void skip(std::string_view tag_name = {});
    /// For the object that is next, which it does not take.
    [[nodiscard]] std::optional<std::string> find_tag(std::string_view name);

    struct found_tag {
        std::string_view name;
        std::string value;
    };

    json_scanner in_;
    input_errors errors_{"field", "the JSON"};
    std::string room_;
    /// By the position of their objects. Without them, nested variants would be scanned again at each level.
    std::unordered_map<const char*, found_tag> tags_;
};

}  // namespace sluice::detail
