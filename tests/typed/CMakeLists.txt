sluice_add_test_program(typed server)
target_link_libraries(test-typed PRIVATE sluice_test_server Boost::json)
target_compile_definitions(test-typed PRIVATE HAS_RE2=$<BOOL:${SLUICE_WITH_RE2}> SUITE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
