sluice_add_test_program(processes server)
target_link_libraries(test-processes PRIVATE sluice_test_server)
target_compile_definitions(test-processes PRIVATE SLUICE_HAS_SQLITE=$<BOOL:${SLUICE_WITH_SQLITE3}>)
# It implements doctest, for a `main` of its own.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
