#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <spdlog/spdlog.h>

int main(int argc, char** argv) {
    // spdlog makes its default logger at the first use, behind a guard that ThreadSanitizer cannot see.
    spdlog::default_logger_raw();
    return doctest::Context{argc, argv}.run();
}
