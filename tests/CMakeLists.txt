find_package(doctest CONFIG REQUIRED)

add_library(sluice_test_support STATIC)
sluice_add_sources(sluice_test_support support)
target_include_directories(sluice_test_support PUBLIC .)
target_link_libraries(sluice_test_support PUBLIC doctest::doctest sluice::async fmt::fmt ${CMAKE_DL_LIBS})
target_compile_definitions(sluice_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
set_target_properties(sluice_test_support PROPERTIES UNITY_BUILD OFF)

# Optimising the tests would double the time to build them and check nothing more.
add_compile_options(-O0)
# Most of the time goes to the headers.
set(CMAKE_UNITY_BUILD ON)

add_library(sluice_test_server STATIC server_support/test_server.cpp)
target_link_libraries(sluice_test_server PUBLIC sluice::server sluice_test_support)

if(SLUICE_WITH_HIREDIS)
    find_program(SLUICE_REDIS_SERVER redis-server PATHS ${PROJECT_SOURCE_DIR}/build/unpacked/usr/bin REQUIRED)
endif()

# The command for tests that compile code as a user would.
separate_arguments(compiler NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
list(PREPEND compiler ${CMAKE_CXX_COMPILER} -std=c++20)
if(CMAKE_SYSROOT)
    list(APPEND compiler --sysroot=${CMAKE_SYSROOT})
endif()
if(SLUICE_HAS_OLD_LIBCXX)
    list(APPEND compiler -fexperimental-library)
endif()

add_custom_target(test-programs)

# Builds the current folder into the program test-<name>, which may include the library's private headers.
function(sluice_add_test_program name library)
    add_executable(test-${name})
    sluice_add_sources(test-${name} .)
    target_include_directories(test-${name} PRIVATE $<TARGET_PROPERTY:sluice_${library},INCLUDE_DIRECTORIES>)
    target_link_libraries(test-${name} PRIVATE sluice::${library} sluice_test_support)
    add_test(NAME ${name} COMMAND test-${name})
    add_dependencies(test-programs test-${name})
endfunction()

# Runs test-<name> again on the transports that are not the default. That is io_uring, where the kernel allows it.
function(sluice_test_on_every_transport name)
    foreach(transport IN ITEMS epoll asio)
        add_test(NAME ${name}-${transport} COMMAND test-${name})
        set_property(TEST ${name}-${transport} PROPERTY ENVIRONMENT SLUICE_TEST_TRANSPORT=${transport})
    endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
