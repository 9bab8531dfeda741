#include "cluster.hpp"
#include "support/temporary_folder.hpp"

namespace sluice::testing {
namespace {

/// Its Redis also speaks TLS on a second port, with a certificate for 127.0.0.1 alone.
struct secure_cluster : cluster {
    secure_cluster() {
        child_process certifier{{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                 "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=test", "-addext",
                                 "subjectAltName=IP:127.0.0.1", "-keyout", folder / "key.pem", "-out",
                                 certificate}};
        REQUIRE(certifier.end(0) == 0);
        REQUIRE(redis({"CONFIG", "SET", "tls-cert-file", certificate, "tls-key-file", folder / "key.pem",
                       "tls-auth-clients", "no", "tls-port", tls_port}) == "OK");
    }

    [[nodiscard]] std::unique_ptr<test_server> front_for(const std::string& host,
                                                         const std::string& ca_file) const {
        return make_front({{"executors.default.url", "rediss://" + host + ":" + tls_port},
                           {"executors.default.ca_file", ca_file}});
    }

    temporary_folder folder;
    std::string certificate = folder / "cert.pem";
    std::string tls_port = std::to_string(free_port());
};

TEST_CASE_FIXTURE(secure_cluster, "jobs travel over TLS, to a Redis that is trusted and is the host named" *
                                      doctest::skip(!SLUICE_REDIS_HAS_TLS)) {
    add_worker({"URL=rediss://127.0.0.1:" + tls_port, "CA_FILE=" + certificate});
    CHECK(front_for("127.0.0.1", certificate)->fetch("/large/500000").body.size() == 500'000);

    for (const auto& refused : {front_for("127.0.0.1", ""), front_for("localhost", certificate)}) {
        CHECK(refused->fetch("/where").status == 503);
        wait_until([&] { return refused->logged.count("certificate verify failed") > 0; });
    }
}

TEST_CASE("rediss:// is refused by a build without it" * doctest::skip(SLUICE_REDIS_HAS_TLS)) {
    test_server server{
        {{"executors.default.backend", "redis"}, {"executors.default.url", "rediss://127.0.0.1"}}};
    CHECK_THROWS_WITH_AS(server.start(), doctest::Contains("SLUICE_WITH_HIREDIS_SSL"), config_error);
}

}  // namespace
}  // namespace sluice::testing
