sluice_add_test_program(defaults server)
target_link_libraries(test-defaults PRIVATE sluice_test_server Boost::json)
target_compile_definitions(test-defaults PRIVATE SLUICE_HAS_ZLIB=$<BOOL:${SLUICE_WITH_ZLIB}>)
