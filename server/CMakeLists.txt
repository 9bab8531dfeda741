find_package(tomlplusplus CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

sluice_add_library(server)
target_link_libraries(sluice_server
    PUBLIC sluice::executor
    PRIVATE Boost::json fmt::fmt tomlplusplus::tomlplusplus $<BUILD_INTERFACE:CLI11::CLI11>)
sluice_use_llhttp(sluice_server)
