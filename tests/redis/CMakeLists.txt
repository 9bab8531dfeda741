if(NOT SLUICE_WITH_HIREDIS)
    return()
endif()

sluice_add_test_program(redis server)
target_link_libraries(test-redis PRIVATE sluice_test_server sluice::with_hiredis)
target_include_directories(test-redis PRIVATE ${PROJECT_SOURCE_DIR}/executor/src)
target_compile_definitions(test-redis PRIVATE SLUICE_REDIS_SERVER="${SLUICE_REDIS_SERVER}"
    SLUICE_SCALING_MANUAL="${PROJECT_SOURCE_DIR}/docs/scaling.md"
    SLUICE_REDIS_HAS_TLS=$<BOOL:${SLUICE_WITH_HIREDIS_SSL}>)
