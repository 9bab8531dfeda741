sluice_add_test_program(executor executor)

# ThreadSanitizer cannot see the synchronisation inside Debian's oneTBB.
find_package(TBB QUIET)
if(TBB_FOUND AND NOT CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
    target_include_directories(test-executor PRIVATE ${PROJECT_SOURCE_DIR}/examples/tbb_backend)
    target_compile_definitions(test-executor PRIVATE SLUICE_TEST_TBB)
    target_link_libraries(test-executor PRIVATE TBB::tbb)
endif()
