sluice_add_test_program(dashboard server)
target_link_libraries(test-dashboard PRIVATE sluice_test_server)
target_compile_definitions(test-dashboard PRIVATE SLUICE_HAS_SQLITE=$<BOOL:${SLUICE_WITH_SQLITE3}>)
