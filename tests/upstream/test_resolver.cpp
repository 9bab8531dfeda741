#include "test_resolver.hpp"

#include <map>
#include <memory>
#include <mutex>

#include <dlfcn.h>
#include <netdb.h>

namespace sluice::testing {
namespace {

struct test_name {
    std::vector<std::string> addresses{"127.0.0.1"};
    std::shared_ptr<gate> held;
};

/// It is never destroyed, as nobody waits for the thread of a look-up.
struct test_names {
    static test_names& all() {
        static auto* const only = new test_names;
        return *only;
    }

    test_name find(const std::string& name) {
        const std::scoped_lock lock{mutex};
        return by_name[name];
    }

    std::mutex mutex;
    std::map<std::string, test_name> by_name;
};

}  // namespace

void set_addresses(const std::string& name, std::vector<std::string> addresses) {
    const std::scoped_lock lock{test_names::all().mutex};
    test_names::all().by_name[name] = {std::move(addresses), nullptr};
}

gate& hold_lookups(const std::string& name) {
    static auto* const gates = new std::vector<std::shared_ptr<gate>>;
    const std::scoped_lock lock{test_names::all().mutex};
    return *(test_names::all().by_name[name].held = gates->emplace_back(std::make_shared<gate>()));
}

}  // namespace sluice::testing

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's are reserved
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
    const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
    if (!name || !std::string_view{name}.ends_with(".test")) {
        return real(name, service, hints, found);
    }
    const sluice::testing::test_name known = sluice::testing::test_names::all().find(name);
    if (known.held) {
        known.held->pass();
    }
    for (const std::string& each : known.addresses) {
        if (real(each.c_str(), service, hints, found) == 0) {
            found = &(*found)->ai_next;
        }
    }
    return known.addresses.empty() ? EAI_NONAME : 0;
}
