# The manual describes a build with every part.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize" OR NOT SLUICE_BUILD_PROGRAMS OR NOT SLUICE_WITH_HIREDIS OR NOT SLUICE_WITH_NGHTTP2
        OR NOT SLUICE_WITH_SQLITE3 OR NOT SLUICE_WITH_OPENSSL)
    return()
endif()

find_program(SLUICE_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME manual COMMAND ${SLUICE_PYTHON} -B -m unittest discover --start-directory ${CMAKE_CURRENT_SOURCE_DIR})
# Boost's warnings are not the manual's. Naming the compiler's own folder again would upset its order of search.
set(foreign_headers "$<FILTER:${Boost_INCLUDE_DIRS},EXCLUDE,^${CMAKE_SYSROOT}/usr/include$>")
list(JOIN compiler "\n" command)
set_property(TEST manual PROPERTY ENVIRONMENT "COMPILER=${command}" SLUICE_REFERENCE=$<TARGET_FILE:sluice-reference>
    "CPATH=$<JOIN:$<TARGET_PROPERTY:sluice_server,INTERFACE_INCLUDE_DIRECTORIES>,:>"
    "CPLUS_INCLUDE_PATH=${foreign_headers}")
