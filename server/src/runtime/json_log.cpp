#include "runtime/json_log.hpp"

#include <fmt/format.h>

#include <sluice/async/logger.hpp>
#include <sluice/server/typed/json.hpp>
#include <sluice/text/detail/syntax.hpp>

#include "plumbing/json_writer.hpp"

namespace sluice::detail {
namespace {

class json_log_formatter final : public spdlog::formatter {
    void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& line) override {
        const async::detail::log_record plain{{}, {entry.payload.data(), entry.payload.size()}, {}};
        const async::detail::log_record& record =
            async::detail::log_record::current ? *async::detail::log_record::current : plain;
        const spdlog::string_view_t level = spdlog::level::to_string_view(entry.level);
        json_writer json;
        json.open('{').key("time").put(to_json(std::chrono::floor<std::chrono::milliseconds>(entry.time)));
        json.member("level", entry.level == spdlog::level::warn
                                 ? "warn"
                                 : std::string_view{level.data(), level.size()});
        json.member("message", record.message);

        constexpr std::string_view trace_mark = "trace=";
        constexpr std::string_view job_mark = "job=";
        std::string_view job_id;
        std::string_view request_id;
        std::string_view trace_id;
        for (std::string_view rest = record.tag; !rest.empty();) {
            const std::string_view word = cut(rest, ' ');
            if (word.starts_with(job_mark)) {
                job_id = word.substr(job_mark.size());
            } else {
                word.starts_with(trace_mark) ? trace_id = word.substr(trace_mark.size()) : request_id = word;
            }
        }
        for (const auto& [name, id] : {std::pair{"request_id", request_id}, std::pair{"trace_id", trace_id},
                                       std::pair{"job_id", job_id}}) {
            if (!id.empty()) {
                json.member(name, id);
            }
        }
        for (const async::log_field& each : record.fields) {
            const bool is_taken = list_contains("time,level,message,request_id,trace_id", each.name()) ||
                                  (!job_id.empty() && each.name() == "job_id");
            json.key(fmt::format("{}{}", is_taken ? "_" : "", each.name()));
            each.is_text() ? json.write_string(each.value()) : json.put(each.value());
        }
        line.append(json.close("}\n").finish());
    }

    [[nodiscard]] std::unique_ptr<spdlog::formatter> clone() const override {
        return make_json_log_formatter();
    }
};

}  // namespace

std::unique_ptr<spdlog::formatter> make_json_log_formatter() {
    return std::make_unique<json_log_formatter>();
}

}  // namespace sluice::detail
