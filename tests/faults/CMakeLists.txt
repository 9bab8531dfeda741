sluice_add_test_program(faults server)
target_link_libraries(test-faults PRIVATE sluice_test_server ${CMAKE_DL_LIBS})
