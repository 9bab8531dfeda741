option(SLUICE_TEST_PACKAGE "Test sluice as other projects use it: from its packages, and as a subdirectory" OFF)
option(SLUICE_TEST_FETCH_CONTENT "Test FetchContent on the last commit, which builds the libraries again" OFF)

# Never built here: it tells clang-tidy and editors how the files are compiled.
add_library(sluice_package_programs OBJECT EXCLUDE_FROM_ALL service/main.cpp pool/main.cpp)
target_link_libraries(sluice_package_programs PRIVATE sluice::server)
set_target_properties(sluice_package_programs PROPERTIES UNITY_BUILD OFF)

function(sluice_add_package_test name)
    add_test(NAME package-${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh ${ARGN})
    set_tests_properties(package-${name} PROPERTIES TIMEOUT 900
        ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endfunction()

if(SLUICE_TEST_PACKAGE)
    sluice_add_package_test(archive ${PROJECT_BINARY_DIR})
    sluice_add_package_test(subdirectory ${PROJECT_SOURCE_DIR})
    # A Debian package can depend only on other Debian packages.
    find_program(SLUICE_DPKG_SHLIBDEPS dpkg-shlibdeps)
    if(SLUICE_DPKG_SHLIBDEPS AND Boost_DIR MATCHES "^/usr/lib/" AND NOT CMAKE_TOOLCHAIN_FILE)
        sluice_add_package_test(debian ${PROJECT_BINARY_DIR})
        set_property(TEST package-archive package-debian PROPERTY RESOURCE_LOCK install_manifest)
    endif()
endif()
if(SLUICE_TEST_FETCH_CONTENT)
    sluice_add_package_test(fetch_content ${PROJECT_SOURCE_DIR})
endif()
