#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <variant>

#include <boost/uuid/uuid.hpp>

#include <sluice/sluice.hpp>

// The types of the API. Their rules are checked before a handler runs, and are in the OpenAPI document.

namespace tracker {

/// Clients see it as "T-12".
struct task_key {
    std::int64_t number = 0;
};

}  // namespace tracker

template <>
struct sluice::converter<tracker::task_key> {
    static constexpr std::string_view format = "task-key";
    static constexpr std::string_view expected = "a key such as T-12";

    static std::string to_wire(tracker::task_key key) { return "T-" + std::to_string(key.number); }
    static std::optional<tracker::task_key> from_wire(const std::string& text) {
        tracker::task_key key;
        const char* const end = text.data() + text.size();
        const bool is_key =
            text.starts_with("T-") && std::from_chars(text.data() + 2, end, key.number).ptr == end;
        return is_key && key.number > 0 ? std::optional{key} : std::nullopt;
    }
};

namespace tracker {

using timestamp = std::chrono::sys_time<std::chrono::milliseconds>;
using date = std::chrono::year_month_day;

enum class state { open, in_progress, done };
BOOST_DESCRIBE_ENUM(state, open, in_progress, done)

inline void describe_schema(sluice::schema<state>& s) {
    s.name(state::in_progress, "in-progress");
}

struct link {
    std::string url;
};
BOOST_DESCRIBE_STRUCT(link, (), (url))

inline void describe_schema(sluice::schema<link>& s) {
    s.tag("kind", "link").require(&link::url);
    s.member(&link::url).pattern(R"(https?://\S+)").example("https://example.org/plan");
}

struct snippet {
    std::string file_name;
    std::vector<std::byte> content;
};
BOOST_DESCRIBE_STRUCT(snippet, (), (file_name, content))

inline void describe_schema(sluice::schema<snippet>& s) {
    s.tag("kind", "snippet").camel_case().require(&snippet::file_name, &snippet::content);
    s.member(&snippet::content)
        .check([](const auto& bytes) { return bytes.size() <= 4096; }, "must be at most 4 KiB");
}

struct schedule {
    date start{};
    date due{};
    std::chrono::minutes estimate{60};
};
BOOST_DESCRIBE_STRUCT(schedule, (), (start, due, estimate))

inline void describe_schema(sluice::schema<schedule>& s) {
    s.require(&schedule::start, &schedule::due);
    s.check([](const schedule& given) { return given.start <= given.due; },
            "must not be due before it starts");
}

/// What a client says about a task.
struct draft {
    std::string area;
    std::string title;
    state status = state::open;
    int priority = 3;
    std::set<std::string> labels;
    std::array<std::uint8_t, 3> colour{128, 128, 128};
    std::optional<boost::uuids::uuid> assignee;
    std::unique_ptr<schedule> plan;
    std::vector<std::variant<link, snippet>> attachments;
};
BOOST_DESCRIBE_STRUCT(draft, (), (area, title, status, priority, labels, colour, assignee, plan, attachments))

inline void describe_schema(sluice::schema<draft>& s) {
    s.camel_case().omit_empty().refuse_unknown().require(&draft::area, &draft::title);
    s.member(&draft::area).name("namespace").pattern("[a-z][a-z0-9-]*").example("garden");
    s.member(&draft::title).length(1, 120).example("Plant the tulips");
    s.member(&draft::priority).range(1, 5).description("1 is the most urgent.");
    s.member(&draft::labels).items(0, 10).length(1, 20);
    s.member(&draft::attachments).items(0, 5);
}

/// It has the rules of its base too.
struct task : draft {
    task_key key;
    timestamp created_at;
};
BOOST_DESCRIBE_STRUCT(task, (draft), (key, created_at))

struct change {
    sluice::omittable<std::string> title;
    sluice::omittable<state> status;
    sluice::omittable<std::optional<boost::uuids::uuid>> assignee;
};
BOOST_DESCRIBE_STRUCT(change, (), (title, status, assignee))

inline void describe_schema(sluice::schema<change>& s) {
    s.refuse_unknown().description("A member that is left out stays as it is.");
    s.member(&change::title).length(1, 120);
    s.member(&change::assignee).description("`null` takes the task from its assignee.");
}

struct filter {
    std::vector<state> status;
    std::optional<timestamp> created_after;
    int limit = 20;
    int offset = 0;
};
BOOST_DESCRIBE_STRUCT(filter, (), (status, created_after, limit, offset))

inline void describe_schema(sluice::schema<filter>& s) {
    s.camel_case().require();
    s.member(&filter::limit).range(1, 100);
    s.member(&filter::offset).range(0);
}

struct totals {
    std::map<state, std::int64_t> by_status;
    std::map<int, std::int64_t> by_priority;
};
BOOST_DESCRIBE_STRUCT(totals, (), (by_status, by_priority))

inline void describe_schema(sluice::schema<totals>& s) {
    s.camel_case();
}

}  // namespace tracker
