sluice_add_test_program(threadpool threadpool)

# It checks what one header includes, so nothing may come before it.
set_source_files_properties(host_header_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Otherwise libc++'s <functional> includes <mutex>, for old programs.
set_property(SOURCE host_header_test.cpp PROPERTY COMPILE_DEFINITIONS _LIBCPP_REMOVE_TRANSITIVE_INCLUDES)
