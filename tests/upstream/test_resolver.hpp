#pragma once

#include <string>
#include <vector>

#include "support/threads.hpp"

// Names that end in ".test" never leave this program. Unless a test says otherwise, each is 127.0.0.1.

namespace sluice::testing {

/// Without addresses, there is no such name.
void set_addresses(const std::string& name, std::vector<std::string> addresses);
/// Look-ups of the name wait at this gate first.
gate& hold_lookups(const std::string& name);

}  // namespace sluice::testing
