find_package(CLI11 CONFIG REQUIRED)

# All but the command line is a library, so that tests can use it too.
add_library(sluice_bench STATIC)
sluice_add_sources(sluice_bench compare load logs text)
target_include_directories(sluice_bench PUBLIC .)
target_link_libraries(sluice_bench PUBLIC sluice::server fmt::fmt)

add_executable(sluice-bench command_line.cpp main.cpp)
target_link_libraries(sluice-bench PRIVATE sluice_bench CLI11::CLI11)
# Optimising CLI11 takes long and gains nothing.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
if(SLUICE_INSTALL)
    sluice_install_target(sluice-bench)
endif()
