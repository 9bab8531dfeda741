add_executable(sluice-reference)
sluice_add_sources(sluice-reference reference)
target_link_libraries(sluice-reference PRIVATE sluice::server Boost::json)
