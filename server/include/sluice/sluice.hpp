#pragma once

// Everything that an ordinary application needs.

#include <sluice/async/task.hpp>
#include <sluice/async/timeout.hpp>
#include <sluice/async/timer.hpp>
#include <sluice/async/when_all.hpp>
#include <sluice/server/app.hpp>
