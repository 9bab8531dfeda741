# A sanitizer has its own malloc.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    sluice_add_test_program(allocations server)
    target_link_libraries(test-allocations PRIVATE sluice_test_server)
endif()
