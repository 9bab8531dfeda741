sluice_add_test_program(caching server)
target_link_libraries(test-caching PRIVATE sluice_test_server Boost::json)
target_compile_definitions(test-caching PRIVATE SLUICE_HAS_ZLIB=$<BOOL:${SLUICE_WITH_ZLIB}>)
