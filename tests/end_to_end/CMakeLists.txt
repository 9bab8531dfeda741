sluice_add_test_program(end_to_end server)
target_link_libraries(test-end_to_end PRIVATE sluice_test_server)

# The same tests again, on the transport for systems without epoll.
add_test(NAME end_to_end-asio COMMAND test-end_to_end)
set_property(TEST end_to_end PROPERTY ENVIRONMENT SLUICE_TEST_TRANSPORT=epoll)
set_property(TEST end_to_end-asio PROPERTY ENVIRONMENT SLUICE_TEST_TRANSPORT=asio)
