sluice_add_library(async)
target_link_libraries(sluice_async PUBLIC Threads::Threads Boost::headers spdlog::spdlog PRIVATE fmt::fmt)
