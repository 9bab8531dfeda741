if(NOT SLUICE_WITH_SQLITE3)
    return()
endif()

sluice_add_test_program(background server)
target_link_libraries(test-background PRIVATE sluice_test_server sluice::with_sqlite3 Boost::json)
target_compile_definitions(test-background PRIVATE SLUICE_REDIS_SERVER="${SLUICE_REDIS_SERVER}")
target_compile_definitions(test-background PRIVATE $<$<BOOL:${SLUICE_WITH_CCTZ}>:SLUICE_WITH_CCTZ>)

find_program(SLUICE_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME background-stores COMMAND ${SLUICE_PYTHON} -B -m unittest test_stores
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST background-stores PROPERTY ENVIRONMENT
    JOB_SERVER=$<TARGET_FILE:test-background> REDIS_PROGRAM=${SLUICE_REDIS_SERVER})
