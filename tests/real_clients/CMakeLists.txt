option(SLUICE_TEST_REAL_CLIENTS "Try the programs with a browser and other clients" OFF)
# It is a target in every build, so that clang-tidy sees it.
add_executable(openapi-server EXCLUDE_FROM_ALL openapi_server.cpp)
target_link_libraries(openapi-server PRIVATE sluice::server)
if(NOT SLUICE_TEST_REAL_CLIENTS OR NOT SLUICE_BUILD_PROGRAMS)
    return()
endif()

# The system's own Python is the one that has the system's modules.
find_program(SLUICE_PYTHON python3 HINTS /usr/bin REQUIRED)
find_program(SLUICE_NGINX nginx PATHS /usr/sbin ${PROJECT_SOURCE_DIR}/build/unpacked/usr/sbin REQUIRED)

set_target_properties(openapi-server PROPERTIES EXCLUDE_FROM_ALL OFF)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
    cmake_path(GET script STEM module)
    add_test(NAME real_clients-${module} COMMAND ${SLUICE_PYTHON} -B -m unittest ${module})
    set_property(TEST real_clients-${module} PROPERTY ENVIRONMENT
        PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR} SLUICE_PROGRAMS=$<TARGET_FILE_DIR:sluice-reference> no_proxy=*
        SLUICE_NGINX=${SLUICE_NGINX} SLUICE_WITH_OPENSSL=$<IF:$<BOOL:${SLUICE_WITH_OPENSSL}>,ON,OFF>
        SLUICE_WITH_RE2=$<IF:$<BOOL:${SLUICE_WITH_RE2}>,ON,OFF>
        SLUICE_WITH_NGHTTP2=$<IF:$<BOOL:${SLUICE_WITH_NGHTTP2}>,ON,OFF>
        SLUICE_REDIS_SERVER=${SLUICE_REDIS_SERVER} SLUICE_WITH_HIREDIS=$<IF:$<BOOL:${SLUICE_WITH_HIREDIS}>,ON,OFF>)
endforeach()
