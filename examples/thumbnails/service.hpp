#pragma once

#include <sluice/sluice.hpp>

namespace thumbnails {

/// It needs the executors `images` and `auth`, and reads the settings under `thumbnails`.
void add_routes(sluice::app& app);

}  // namespace thumbnails
