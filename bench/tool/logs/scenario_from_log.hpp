#pragma once

#include <istream>
#include <string>

namespace sluice::bench {

/// A scenario, as TOML, with the mix and the rates of an access log. A route that needs bodies gets the
/// folder of its name within `bodies`, if that exists. Throws `config_error` if the log has too little to go
/// by.
[[nodiscard]] std::string scenario_from_log(std::istream& log, const std::string& bodies);

}  // namespace sluice::bench
