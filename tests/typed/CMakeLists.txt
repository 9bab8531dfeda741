sluice_add_test_program(typed server)
target_link_libraries(test-typed PRIVATE sluice_test_server Boost::json)
