#pragma once

// Another path to the same header, for programs that were written with this one.

#include <sluice/settings/options.hpp>
