#include <algorithm>

#include "dispatch/job_format.hpp"
#include "http/target.hpp"
#include "targets/lone_request.hpp"

namespace sluice::fuzz {
namespace {

void check_as_request(std::string_view bytes) {
    detail::request_data first;
    std::string_view body;
    try {
        body = detail::unpack_request(bytes, first);
    } catch (const detail::undecodable&) {
        return;
    }
    lone_request with_body{{}, body};
    std::ignore = detail::unpack_request(bytes, with_body);
    const std::string packed = *detail::pack_request(with_body, SIZE_MAX);

    detail::request_data second;
    expect(detail::unpack_request(packed, second) == body, "the body travels whole");
    const auto same = [](const field& a, const field& b) { return a.name == b.name && a.value == b.value; };
    expect(first.method() == second.method() && first.target() == second.target() &&
               first.query() == second.query() && first.client_address() == second.client_address() &&
               first.encoded_params == second.encoded_params &&
               std::ranges::equal(first.headers(), second.headers(), same),
           "the head travels whole");
}

void check_as_response(std::string_view bytes) {
    std::string packed;
    try {
        packed = detail::pack_response(detail::unpack_response(bytes));
    } catch (const detail::undecodable&) {
        return;
    } catch (const std::invalid_argument&) {
        return;
    }
    expect(detail::pack_response(detail::unpack_response(packed)) == packed, "a response travels whole");
}

void check_jobs(std::string_view input) {
    check_as_request(input);
    check_as_response(input);
}

}  // namespace

target jobs_target() {
    lone_request req{{{"Host", "h"}, {"Cookie", "a=1"}}, "body"};
    req.target_text = "/a/b?c=d";
    req.encoded_params = {"b"};
    req.own_peer.address = *detail::ip_address::parse("::1");
    req.attach(7);
    const response answer = response{"text"}.add_header("X-A", "1").add_header("Connection", "close");
    return {"jobs", check_jobs, {*detail::pack_request(req, SIZE_MAX), detail::pack_response(answer)}};
}

}  // namespace sluice::fuzz
