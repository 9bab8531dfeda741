#include "background/cron.hpp"

#include <algorithm>
#include <array>
#include <sstream>
#include <vector>

#include <fmt/format.h>

#include <sluice/server/detail/from_text.hpp>
#include <sluice/settings/options.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail::jobs {

namespace {

struct cron_field {
    std::string_view title;
    std::size_t min;
    std::size_t max;
    /// From `min` on. The first three letters are enough.
    std::string_view names{};
};

constexpr cron_field minute_field{"minute", 0, 59};
constexpr cron_field hour_field{"hour", 0, 23};
constexpr cron_field day_field{"day of the month", 1, 31};
constexpr cron_field month_field{
    "month", 1, 12, "january,february,march,april,may,june,july,august,september,october,november,december"};
constexpr cron_field weekday_field{"day of the week", 0, 7,
                                   "sunday,monday,tuesday,wednesday,thursday,friday,saturday"};

std::size_t read_cron_value(std::string_view text, const cron_field& field) {
    std::size_t named = field.min;
    for (std::string_view rest = field.names; !rest.empty(); ++named) {
        if (const std::string_view name = cut(rest, ',');
            text.size() >= 3 && equals_ignoring_case(text, name.substr(0, text.size()))) {
            return named;
        }
    }
    const std::optional<std::size_t> number = from_text<std::size_t>(std::string{text});
    if (!number || *number < field.min || *number > field.max) {
        throw config_error{
            fmt::format("the {} {:?} is not from {} to {}", field.title, text, field.min, field.max)};
    }
    return *number;
}

/// A list of `*`, `A` or `A-B`, each perhaps with `/STEP`.
std::bitset<60> read_cron_field(std::string_view list, const cron_field& field) {
    std::bitset<60> chosen;
    do {
        std::string_view item = cut(list, ',');
        const bool has_step = item.find('/') != std::string_view::npos;
        std::string_view span = cut(item, '/');
        const std::size_t step = has_step ? read_cron_value(item, {"step", 1, field.max}) : 1;
        std::size_t first = field.min;
        std::size_t last = field.max;
        if (span.find('-') != std::string_view::npos) {
            first = read_cron_value(cut(span, '-'), field);
            last = read_cron_value(span, field);
            last = &field == &weekday_field && last == 0 && first > 0 ? 7 : last;  // As in FRI-SUN.
        } else if (span != "*" && span != "?") {
            first = read_cron_value(span, field);
            last = has_step ? field.max : first;
        }
        if (first > last) {
            throw config_error{fmt::format("a range of the {} runs backwards. Write it as two", field.title)};
        }
        for (; first <= last; first += step) {
            chosen.set(first);
        }
    } while (!list.empty());
    return chosen;
}

std::vector<std::string> fields_of_cron(std::string_view expression) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 5> shorthands{
        {{"@hourly", "0 * * * *"},
         {"@daily,@midnight", "0 0 * * *"},
         {"@weekly", "0 0 * * 0"},
         {"@monthly", "0 0 1 * *"},
         {"@yearly,@annually", "0 0 1 1 *"}}};
    for (const auto& [names, meaning] : shorthands) {
        expression = list_contains(names, trim(expression)) ? meaning : expression;
    }
    std::istringstream words{std::string{expression}};
    std::vector<std::string> fields{std::istream_iterator<std::string>{words}, {}};
    if (fields.size() != 5) {
        throw config_error{
            fmt::format("it has {} fields, but needs five: the minute, the hour, the day of the month, the "
                        "month and the day of the week",
                        fields.size())};
    }
    return fields;
}

}  // namespace

cron::cron(std::string_view expression, zone_rules zone) : zone_{std::move(zone)} {
    const std::vector<std::string> fields = fields_of_cron(expression);
    minutes_ = read_cron_field(fields[0], minute_field);
    hours_ = read_cron_field(fields[1], hour_field);
    days_ = read_cron_field(fields[2], day_field);
    months_ = read_cron_field(fields[3], month_field);
    weekdays_ = read_cron_field(fields[4], weekday_field);
    weekdays_[0] = weekdays_[0] || weekdays_[7];
    const auto is_named = [](const std::string& field) { return field[0] != '*' && field[0] != '?'; };
    takes_either_day_ = is_named(fields[2]) && is_named(fields[4]);
    if (!next_after(std::chrono::sys_days{std::chrono::year{2000} / 1 / 1})) {
        throw config_error{"none of its months has such a day"};
    }
}

bool cron::has_day(std::chrono::local_days day) const noexcept {
    const std::chrono::year_month_day date{day};
    const bool is_day = days_[static_cast<unsigned>(date.day())];
    const bool is_weekday = weekdays_[std::chrono::weekday{day}.c_encoding()];
    return months_[static_cast<unsigned>(date.month())] &&
           (takes_either_day_ ? is_day || is_weekday : is_day && is_weekday);
}

std::optional<std::chrono::sys_seconds> cron::next_after(std::chrono::sys_seconds time) const {
    using namespace std::chrono;
    constexpr days longest_gap{41 * 366};  // Of a 29th of February on a given weekday.
    // What runs in every hour also does in the one that comes twice.
    const bool is_hourly = hours_.count() == 24;
    const local_days first{floor<days>(time).time_since_epoch() - days{1}};
    std::optional<sys_seconds> next;
    for (local_days day = first; !next && day < first + longest_gap; day += days{1}) {
        for (std::size_t minute = 0, count = has_day(day) ? 24 * 60 : 0; minute < count; ++minute) {
            if (!hours_[minute / 60] || !minutes_[minute % 60]) {
                continue;
            }
            const zone_moments shown = zone_(day + minutes{minute});
            const sys_seconds moment = shown.first <= time && is_hourly ? shown.last : shown.first;
            next = moment > time && (!next || moment < *next) ? moment : next;
        }
    }
    return next;
}

}  // namespace sluice::detail::jobs
