if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    return()
endif()

# Each public header compiles alone, with only the include folders that its library gives to users.
foreach(library IN ITEMS async threadpool base executor server)
    file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${library}/include/*.hpp)
    list(FILTER headers EXCLUDE REGEX "/include/sluice/[a-z]+/detail/")
    add_test(NAME headers-${library} COMMAND_EXPAND_LISTS
        COMMAND ${compiler} -fsyntax-only
            "-I$<JOIN:$<FILTER:$<TARGET_PROPERTY:sluice_${library},INTERFACE_INCLUDE_DIRECTORIES>,EXCLUDE,/internal$>,$<SEMICOLON>-I>"
            -x c++ -w ${headers})
endforeach()
