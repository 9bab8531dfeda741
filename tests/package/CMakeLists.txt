option(SLUICE_TEST_PACKAGE "Test sluice as other projects use it: installed, and as a subdirectory" OFF)

# Never built here: it tells clang-tidy and editors how the file is compiled.
add_library(sluice_package_service OBJECT EXCLUDE_FROM_ALL service/main.cpp)
target_link_libraries(sluice_package_service PRIVATE sluice::server)

if(SLUICE_TEST_PACKAGE)
    add_test(NAME package-installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${PROJECT_BINARY_DIR})
    add_test(NAME package-subdirectory COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/subdirectory.sh ${PROJECT_SOURCE_DIR})
    set_property(TEST package-installed package-subdirectory PROPERTY ENVIRONMENT
        "CXX=${CMAKE_CXX_COMPILER}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endif()
