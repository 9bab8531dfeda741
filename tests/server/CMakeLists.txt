sluice_add_test_program(server server)
target_link_libraries(test-server PRIVATE spdlog::spdlog)
