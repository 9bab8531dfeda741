#include "dispatch/processes/call_format.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/metrics/detail/metric_changes.hpp>

#include "http/file_reader.hpp"
#include "http/problem_notes.hpp"
#include "http/response_access.hpp"

namespace sluice::detail {

namespace {

constexpr std::array moments_before_handler{moment::began, moment::body_wanted, moment::body_read,
                                            moment::queued, moment::started};

template <class T>
void pack_optional(packer& out, const std::optional<T>& value) {
    out.flag(value.has_value()).wide(value.value_or(T{}));
}

template <class T>
std::optional<T> unpack_optional(unpacker& in) {
    const bool is_set = in.flag();
    const T value = in.wide<T>();
    return is_set ? std::optional{value} : std::nullopt;
}

/// A program may add other routes in a worker, which moves their numbers.
const route& find_route(const router& routes, std::size_t number, std::string_view pattern,
                        const std::string& method) {
    const auto fits = [&](const route& each) {
        return each.pattern.text() == pattern && each.methods.front() == method;
    };
    if (number - 1 < routes.all().size() && fits(routes.all()[number - 1])) {
        return routes.all()[number - 1];
    }
    const auto found = std::ranges::find_if(routes.all(), fits);
    if (found == routes.all().end()) {
        throw std::logic_error{
            fmt::format("the program has not added {} {} in its worker process", method, pattern)};
    }
    return *found;
}

void pack_attribute(packer& out, const attribute_value& value) {
    out.number(value.index());
    std::visit(
        [&out]<class T>(const T& held) {
            if constexpr (std::is_same_v<T, std::string>) {
                out.text(held);
            } else if constexpr (std::is_same_v<T, bool>) {
                out.flag(held);
            } else {
                out.wide(held);
            }
        },
        value);
}

attribute_value unpack_attribute(unpacker& in) {
    switch (in.number()) {
        case 0:
            return in.string();
        case 1:
            return in.wide<std::int64_t>();
        case 2:
            return in.wide<double>();
        default:
            return in.flag();
    }
}

}  // namespace

void pack_problem(packer& out, const problem& cause) {
    out.number(static_cast<std::size_t>(cause.code())).text(cause.detail()).number(cause.errors().size());
    for (const auto& [pointer, detail] : cause.errors()) {
        out.text(pointer).text(detail);
    }
    const problem_notes* const notes = problem_notes::of(cause);
    out.flag(notes != nullptr);
    if (notes) {
        out.flag(notes->source.has_value()).text(notes->source.value_or("")).text(notes->advice);
    }
}

problem unpack_problem(unpacker& in) {
    const auto code = static_cast<status>(in.number());
    const std::string detail = in.string();
    std::vector<input_error> errors(in.count());
    std::ranges::generate(errors, [&in] { return input_error{in.string(), in.string()}; });
    problem cause{code, detail, std::move(errors)};
    if (in.flag()) {
        const bool has_source = in.flag();
        const std::string source = in.string();
        problem_notes::of(cause) = std::make_shared<problem_notes>(
            problem_notes{has_source ? std::optional{source} : std::nullopt, in.string()});
    }
    return cause;
}

void pack_job(packer& out, const request_data& req, const route& matched) {
    out.number(matched.number).text(matched.pattern.text()).text(matched.methods.front());
    pack_request_head(out, req);
    out.text(req.backend_label).flag(req.content.is_spilled()).wide(std::uint64_t{req.body().size()});
    const request_context& context = req.context;
    out.wide(context.deadline.load())
        .number(static_cast<std::size_t>(context.jobs.level))
        .wide(context.jobs.client);
    pack_optional(out, context.jobs.arrival);
    pack_optional(out, context.jobs.caller_timeout);
    for (const moment each : moments_before_handler) {
        pack_optional(out, context.times.time_of(each));
    }
}

const route& unpack_job(unpacker& in, message& job, const router& routes, request_data& into) {
    const std::size_t number = in.number();
    const std::string_view pattern = in.text();
    const route& matched = find_route(routes, number, pattern, in.string());
    into.matched_pattern = &matched.pattern;
    unpack_request_head(in, into);
    into.backend_label = in.text();
    const bool is_spilled = in.flag();
    const std::uint64_t size = in.wide();
    is_spilled ? into.content.adopt(std::make_unique<spill_file>(std::move(job.file), size))
               : into.content.adopt(std::move(job.body));
    request_context& context = into.context;
    context.deadline = in.wide<async::time_point>();
    context.jobs.kind.route = matched.number;
    context.jobs.level = static_cast<priority>(in.number());
    context.jobs.client = in.wide();
    context.jobs.arrival = unpack_optional<async::time_point>(in);
    context.jobs.caller_timeout = unpack_optional<async::duration>(in);
    context.times.begin({});
    for (const moment each : moments_before_handler) {
        if (const auto passed = unpack_optional<async::time_point>(in)) {
            context.times.mark(each, *passed);
        }
    }
    return matched;
}

std::string pack_answer(packer& out, response& answer, body_kind kind) {
    std::string body = std::exchange(response_access::body(answer), {});
    const refusal_mark mark = response_access::refusal(answer);
    out.text(pack_response(answer)).number(static_cast<std::size_t>(mark.reason)).number(mark.max_delay_ms);
    const problem* const cause = response_access::cause(answer).get();  // For the error page.
    out.flag(cause != nullptr);
    if (cause) {
        pack_problem(out, *cause);
    }
    out.number(static_cast<std::size_t>(kind));
    if (const body_source* const source = response_access::source(answer).get()) {
        pack_optional(out, source->length);
        pack_optional(out, source->heartbeat ? std::optional{source->heartbeat->interval} : std::nullopt);
        if (const file_reader* const file = source->file()) {
            out.wide(file->unread().offset).wide(file->unread().length);
        }
    }
    return body;
}

unpacked_answer unpack_answer(unpacker& in, message& from, disk_threads& disk) {
    response answer = unpack_response(in.text());
    response_access::body(answer) = std::move(from.body);
    response_access::refusal(answer) = {static_cast<refusal_reason>(in.number()),
                                        static_cast<std::uint16_t>(in.number())};
    if (in.flag()) {
        response_access::cause(answer) = std::make_shared<problem>(unpack_problem(in));
    }
    const auto kind = static_cast<body_kind>(in.number());
    if (kind != body_kind::whole) {
        body_source& source = *(response_access::source(answer) = std::make_shared<body_source>());
        source.length = unpack_optional<std::uint64_t>(in);
        if (const auto interval = unpack_optional<std::chrono::milliseconds>(in)) {
            source.heartbeat = {.interval = *interval};
        }
        if (kind == body_kind::file) {
            file_span whole{std::make_shared<descriptor>(std::move(from.file)), in.wide(), in.wide()};
            source.content = body_source::file_region{std::make_shared<file_reader>(std::move(whole), disk)};
        }
    }
    return {std::move(answer), kind};
}

void pack_records(packer& out, timeline& times, metric_changes& changes) {
    const std::vector<const activity*> all = times.activities();
    out.number(all.size());
    for (const activity* const each : all) {
        out.number(static_cast<std::size_t>(each->type)).text(each->name).wide(each->start).wide(each->end);
        out.wide(each->waited).flag(each->has_failed).text(each->span_id).text(each->span_name);
        out.number(each->attributes.size());
        for (const auto& [name, value] : each->attributes) {
            pack_attribute(out.text(name), value);
        }
    }
    times.clear_activities();
    changes.take(out);
}

void unpack_records(unpacker& in, timeline& times, metrics& registry) {
    for (std::size_t left = in.number(); left > 0; --left) {
        activity done{static_cast<activity::kind>(in.number()),
                      in.string(),
                      in.wide<async::time_point>(),
                      in.wide<async::time_point>(),
                      in.wide<async::duration>(),
                      in.flag(),
                      in.string(),
                      in.string()};
        done.attributes.resize(in.count());
        for (auto& [name, value] : done.attributes) {
            name = in.text();
            value = unpack_attribute(in);
        }
        times.add(std::move(done));
    }
    metric_changes::apply(in, registry);
}

}  // namespace sluice::detail
