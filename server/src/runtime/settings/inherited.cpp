#include "runtime/settings/inherited.hpp"

#include <algorithm>

#include <sluice/io/detail/packing.hpp>

#include "dispatch/processes/launch.hpp"

namespace sluice::detail {

namespace {

enum class packed_value : std::uint8_t { none, text, list };

std::vector<option_entry> unpack_entries(std::string_view packed) {
    std::vector<option_entry> entries;
    for (unpacker in{packed}; !in.rest.empty();) {
        option_entry& entry = entries.emplace_back(
            option_entry{in.string(), std::nullopt, in.string(), in.string(), in.flag()});
        const auto kind = static_cast<packed_value>(in.number());
        std::vector<std::string> texts(in.count());
        std::ranges::generate(texts, [&in] { return in.string(); });
        if (kind == packed_value::text && texts.size() != 1) {
            throw undecodable{};
        }
        if (kind != packed_value::none) {
            entry.value =
                kind == packed_value::text ? option_value{texts.front()} : option_value{std::move(texts)};
        }
    }
    return entries;
}

}  // namespace

std::string pack_settings(const options& given) {
    packer out;
    std::vector<option_entry> entries = store_of(given).entries();
    std::ranges::copy(store_of(given).secrets_from_files(), std::back_inserter(entries));
    for (const option_entry& each : entries) {
        packed_value kind = packed_value::none;
        std::vector<std::string> texts;
        if (each.value) {
            const std::optional<std::string> text = each.value->as_text();
            kind = text ? packed_value::text : packed_value::list;
            texts = text ? std::vector{*text} : each.value->as_list().value_or(texts);
        }
        out.text(each.key).text(each.origin).text(each.file).flag(each.folded);
        out.number(static_cast<std::size_t>(kind)).number(texts.size());
        for (const std::string& text : texts) {
            out.text(text);
        }
    }
    return std::move(out.bytes);
}

settings unpack_settings(std::string_view packed) {
    settings unpacked;
    store_of(unpacked).append(unpack_entries(packed));
    return unpacked;
}

std::vector<option_entry> inherited_entries() {
    return unpack_entries(own_worker_config() ? own_worker_config()->settings : "");
}

}  // namespace sluice::detail
