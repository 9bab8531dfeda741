sluice_add_test_program(caching server)
target_link_libraries(test-caching PRIVATE sluice_test_server Boost::json)
