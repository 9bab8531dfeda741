if(TARGET sluice_bench)
    sluice_add_test_program(bench server)
    target_link_libraries(test-bench PRIVATE sluice_bench sluice_test_server)
endif()
