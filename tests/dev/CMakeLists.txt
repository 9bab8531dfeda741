find_program(SLUICE_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME dev COMMAND ${SLUICE_PYTHON} -B -m unittest discover --start-directory ${CMAKE_CURRENT_SOURCE_DIR})
