if(NOT TARGET sluice_bench)
    return()
endif()

# The same targets serve libFuzzer, and seeded tests that need no special compiler.
add_library(sluice_fuzz_targets STATIC)
sluice_add_sources(sluice_fuzz_targets targets)
target_include_directories(sluice_fuzz_targets PUBLIC . PRIVATE .. $<TARGET_PROPERTY:sluice_server,INCLUDE_DIRECTORIES>)
target_link_libraries(sluice_fuzz_targets PUBLIC sluice::server PRIVATE sluice_bench Boost::json fmt::fmt)

add_executable(test-fuzz property_test.cpp)
target_link_libraries(test-fuzz PRIVATE sluice_fuzz_targets sluice_test_support)
add_test(NAME fuzz COMMAND test-fuzz)
add_dependencies(test-programs test-fuzz)

add_executable(sluice-fuzz EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(sluice-fuzz PRIVATE sluice_fuzz_targets)
target_link_options(sluice-fuzz PRIVATE -fsanitize=fuzzer)
