#include "runtime/forwarded_calls.hpp"

#include <sluice/server/typed/json.hpp>

#include "dispatch/processes/call_format.hpp"
#include "runtime/lifecycle.hpp"
#include "runtime/settings/inherited.hpp"

namespace sluice::detail {

namespace {

enum class forwarded : std::uint8_t { submit, stop, reload, address, remove_cached, order_jobs, renew };

enum class reply_kind : std::uint8_t {
    result,
    problem,
    config_error,
    invalid_argument,
    logic_error,
    other_error
};

packer begin_question(forwarded call) {
    packer out;
    out.number(static_cast<std::size_t>(call));
    return out;
}

std::string make_forwarded_call(unpacker in, app_services& app, lifecycle& life) {
    const auto call = static_cast<forwarded>(in.number());
    if (call == forwarded::submit) {
        job_request job{in.string(), in.string(), in.string(), text_pairs(in.count()), in.string()};
        for (auto& [name, value] : job.headers) {
            name = in.text();
            value = in.text();
        }
        if (in.flag()) {
            job.not_before = in.wide<std::chrono::system_clock::time_point>();
        }
        return app.jobs.submit(job);
    }
    if (call == forwarded::order_jobs) {
        return to_json(app.jobs.execute(from_json<jobs::job_command>(in.text())));
    }
    if (call == forwarded::address) {
        const bound_address found = life.address_of(in.text());
        return packer{}.number(found.port).text(found.url).bytes;
    }
    if (call == forwarded::remove_cached) {
        const std::string route = in.string();
        app.cache.remove(route, in.flag() ? std::optional{in.string()} : std::nullopt);
    } else if (call == forwarded::renew) {
        app.config.renew(in.string(), nullptr);
    } else if (call == forwarded::reload) {
        const bool is_given = in.flag();
        const settings changed = unpack_settings(in.text());
        app.config.reload(is_given ? &changed : nullptr);
    } else {
        life.stop();
    }
    return {};
}

}  // namespace

std::string server_rpc_client::submit(const job_request& job) {
    packer out = begin_question(forwarded::submit);
    out.text(job.method).text(job.target).text(job.body).number(job.headers.size()).text(job.principal);
    for (const auto& [name, value] : job.headers) {
        out.text(name).text(value);
    }
    out.flag(job.not_before.has_value())
        .wide(job.not_before.value_or(std::chrono::system_clock::time_point{}));
    return ask(out.bytes);
}

job_page server_rpc_client::order_jobs(const jobs::job_command& order) {
    return from_json<job_page>(ask(begin_question(forwarded::order_jobs).text(to_json(order)).bytes));
}

void server_rpc_client::renew(const std::string& executor) {
    std::ignore = ask(begin_question(forwarded::renew).text(executor).bytes);
}

void server_rpc_client::stop() noexcept {
    try {
        std::ignore = ask(begin_question(forwarded::stop).bytes);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the server has gone already
    }
}

void server_rpc_client::reload(const settings* changed) {
    std::ignore = ask(begin_question(forwarded::reload)
                          .flag(changed != nullptr)
                          .text(changed ? pack_settings(*changed) : "")
                          .bytes);
}

bound_address server_rpc_client::address_of(std::string_view listener) {
    const std::string reply = ask(begin_question(forwarded::address).text(listener).bytes);
    unpacker in{reply};
    bound_address found;
    found.port = static_cast<std::uint16_t>(in.number());
    found.url = in.text();
    return found;
}

void server_rpc_client::remove_cached(const std::string& route, const std::optional<std::string>& arguments) {
    std::ignore = ask(begin_question(forwarded::remove_cached)
                          .text(route)
                          .flag(arguments.has_value())
                          .text(arguments.value_or(""))
                          .bytes);
}

std::string server_rpc_client::ask(std::string_view question) {
    std::unique_lock lock{mutex_};
    link_.send({message_kind::question, question});
    const message reply = link_.receive();
    lock.unlock();
    unpacker in{reply.head};
    switch (static_cast<reply_kind>(in.number())) {
        case reply_kind::result:
            return in.string();
        case reply_kind::problem:
            throw unpack_problem(in);
        case reply_kind::config_error:
            throw config_error{in.string()};
        case reply_kind::invalid_argument:
            throw std::invalid_argument{in.string()};
        case reply_kind::logic_error:
            throw std::logic_error{in.string()};
        default:
            throw std::runtime_error{in.string()};
    }
}

std::string serve_rpc(std::string_view question, app_services& app, lifecycle& life) {
    packer out;
    const auto begin = [&out](reply_kind kind) -> packer& {
        return out.number(static_cast<std::size_t>(kind));
    };
    try {
        const std::string result = make_forwarded_call({question}, app, life);
        begin(reply_kind::result).text(result);
    } catch (const problem& refusal) {
        pack_problem(begin(reply_kind::problem), refusal);
    } catch (const config_error& mistake) {
        begin(reply_kind::config_error).text(mistake.what());
    } catch (const std::invalid_argument& mistake) {
        begin(reply_kind::invalid_argument).text(mistake.what());
    } catch (const std::logic_error& mistake) {
        begin(reply_kind::logic_error).text(mistake.what());
    } catch (...) {
        begin(reply_kind::other_error).text(async::detail::describe(std::current_exception()));
    }
    return std::move(out.bytes);
}

}  // namespace sluice::detail
