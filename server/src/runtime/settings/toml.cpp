#include "runtime/settings/toml.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <functional>
#include <sstream>
#include <system_error>
#include <utility>

#include <fmt/format.h>
// Used from its headers alone, toml++ would assert that a malformed key is well-formed, before it reports it.
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "runtime/settings/inherited.hpp"

namespace sluice::detail {
namespace {

std::string toml_text(const toml::node& node) {
    std::ostringstream text;
    text << toml::toml_formatter{node, toml::format_flags::allow_unicode_strings};
    return text.str();
}

/// The text that a table was parsed from.
class toml_source {
public:
    explicit toml_source(std::string_view text) {
        text.remove_prefix(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
        while (!text.empty()) {
            lines_.push_back(cut(text, '\n'));
        }
    }

    /// A number stays as it was written, as it may be meant as text, such as the version 1.10.
    std::string operator()(const toml::node& node) const {
        if (!node.is_number()) {
            return node.is_string() ? node.as_string()->get() : toml_text(node);
        }
        std::string_view rest = lines_.at(node.source().begin.line - 1);
        for (auto column = node.source().begin.column; column > 1; rest.remove_prefix(1)) {
            column -= (rest.at(1) & 0xC0) == 0x80 ? 0U : 1U;  // Columns count code points.
        }
        return std::string{rest.substr(0, rest.find_first_of(",]}# \t\r"))};
    }

private:
    std::vector<std::string_view> lines_;
};

/// Nothing for a table, or for a list that holds tables or lists.
std::optional<option_value> value_of_node(const toml::node& node, const toml_source& scalar_text) {
    if (node.is_value()) {
        return scalar_text(node);
    }
    const toml::array* const list = node.as_array();
    if (!list || !std::all_of(list->begin(), list->end(), std::mem_fn(&toml::node::is_value))) {
        return std::nullopt;
    }
    std::vector<std::string> items(list->size());
    std::transform(list->begin(), list->end(), items.begin(), std::cref(scalar_text));
    return items;
}

void flatten_table(const toml::table& table, const std::string& section, const std::string& name,
                   const toml_source& source, std::vector<option_entry>& entries) {
    for (const auto& [child, node] : table) {
        const option_entry entry{.key = join_key(section, child.empty() ? "\"\"" : child.str()),
                                 .value = value_of_node(node, source),
                                 .origin = fmt::format("{}:{}", name, child.source().begin.line)};
        entries.push_back(entry);
        if (node.is_table()) {
            flatten_table(*node.as_table(), entry.key, name, source, entries);
        } else if (!entry.value) {
            throw config_error{fmt::format(
                "{0}: {1}: a list may hold only text, numbers and booleans; a section is written [{1}]",
                entry.origin, entry.key)};
        }
    }
}

struct toml_literal {
    std::string operator()(effective_option::hidden) const { return "(secret)"; }
    std::string operator()(bool flag) const { return fmt::to_string(flag); }
    std::string operator()(double number) const { return *option_value{number}.as_text(); }
    std::string operator()(std::int64_t number) const { return fmt::to_string(number); }
    std::string operator()(std::uint64_t number) const {
        const std::string digits = fmt::to_string(number);
        return std::in_range<std::int64_t>(number) ? digits : (*this)(digits);  // TOML's integers are signed.
    }
    std::string operator()(const std::string& text) const { return toml_text(toml::value{text}); }
    std::string operator()(std::vector<std::string> items) const {
        std::ranges::transform(items, items.begin(), *this);
        return fmt::format("[{}]", fmt::join(items, ", "));
    }
};

/// A dotted key, with quotes around the names that need them.
std::string toml_key(std::string_view key) {
    constexpr std::string_view bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    const std::string name{key.substr(0, key.find('.'))};
    const bool is_bare = !name.empty() && name.find_first_not_of(bare) == std::string::npos;
    const std::string first = is_bare ? name : toml_literal{}(name);
    return name == key ? first : join_key(first, toml_key(key.substr(name.size() + 1)));
}

}  // namespace

std::vector<option_entry> read_toml(std::string_view text, const std::string& name) {
    if (text.find('\0') != std::string_view::npos) {
        throw config_error{fmt::format("{}: has zero bytes, as UTF-16 does; save it as UTF-8", name)};
    }
    try {
        std::vector<option_entry> entries{{.key = "", .value = std::nullopt, .origin = name}};
        flatten_table(toml::parse(text), "", name, toml_source{text}, entries);
        return entries;
    } catch (const toml::parse_error& error) {
        throw config_error{
            fmt::format("{}:{}: not valid TOML: {}", name, error.source().begin.line, error.description())};
    }
}

std::vector<option_entry> read_toml_file(const std::filesystem::path& file, const std::string& name) {
    const std::string absolute = std::filesystem::absolute(file);
    std::vector<option_entry> known = inherited_entries();
    std::erase_if(known, [&absolute](const option_entry& each) { return each.file != absolute; });
    if (!known.empty()) {
        return known;
    }
    std::ifstream stream{file};
    if (!stream || std::filesystem::is_directory(file)) {
        const std::string cause = std::generic_category().message(stream ? EISDIR : errno);
        throw config_error{fmt::format("{}: cannot read the settings file: {}", name, cause)};
    }
    std::ostringstream text;
    text << stream.rdbuf();
    auto entries = read_toml(text.view(), name);
    for (option_entry& entry : entries) {
        entry.file = absolute;
    }
    return entries;
}

option_value read_loose_value(std::string_view text) {
    text = trim_blanks(text);
    if (text.find_first_of("\"'[") != 0) {
        return text;
    }
    try {
        const std::string line = fmt::format("value = {}", text);
        return value_of_node(toml::parse(line).at("value"), toml_source{line}).value_or(text);
    } catch (const toml::parse_error&) {
        return text;  // Such as the address [::1].
    }
}

std::string write_toml(const std::vector<effective_option>& values) {
    struct section {
        std::string name;
        std::string lines{};
    };
    std::vector<section> sections{{.name = ""}};
    for (const effective_option& each : values) {
        const auto& [key, value] = std::tie(each.key, each.value);
        const std::size_t dot = key.rfind('.');
        const std::string parent = dot == std::string::npos ? "" : key.substr(0, dot);
        auto found = std::ranges::find(sections, parent, &section::name);
        if (found == sections.end()) {
            found = sections.insert(found, {parent, fmt::format("\n[{}]\n", toml_key(parent))});
        }
        // As a comment, so that a printed file that is used again does not make the placeholder a password.
        found->lines += std::holds_alternative<effective_option::hidden>(value) ? "# " : "";
        found->lines +=
            fmt::format("{} = {}\n", toml_key(key.substr(dot + 1)), std::visit(toml_literal{}, value));
    }
    std::string document;
    for (const section& each : sections) {
        document += each.lines;
    }
    return document.erase(0, document.find_first_not_of('\n'));
}

}  // namespace sluice::detail
