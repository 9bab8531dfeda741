include(${CMAKE_CURRENT_LIST_DIR}/sluice-find-part.cmake)

# sluice_optional_part(<target> <name> HEADER <file> LIBRARIES <name>... PACKAGE <Debian's> SOURCES <file>...
#                      [ONLY <file>...])
#
# Adds the option SLUICE_WITH_<NAME>, on if the part is found. If it is on, `target` links the part, and only
# SOURCES are compiled with the macro of the same name. If it is off, the files under ONLY are not compiled.
# Call it in the folder that defines `target`.
function(sluice_optional_part target name)
    cmake_parse_arguments(PARSE_ARGV 2 part "" "HEADER;PACKAGE" "LIBRARIES;SOURCES;ONLY")
    string(TOUPPER SLUICE_WITH_${name} wanted)
    sluice_find_part(${name} ${part_HEADER} ${part_LIBRARIES})
    set(found OFF)
    if(TARGET sluice::with_${name})
        set(found ON)
    endif()
    option(${wanted} "Build the parts of sluice that need ${name}" ${found})
    if(NOT ${wanted})
        set_property(SOURCE ${part_ONLY} PROPERTY HEADER_FILE_ONLY ON)
        return()
    elseif(NOT found)
        message(FATAL_ERROR "${wanted} is on, but ${name} was not found. Install it (on Debian, ${part_PACKAGE}), "
            "add its prefix to CMAKE_PREFIX_PATH, or pass -D${wanted}=OFF")
    endif()

    target_link_libraries(${target} PRIVATE sluice::with_${name})
    set_property(SOURCE ${part_SOURCES} APPEND PROPERTY COMPILE_DEFINITIONS ${wanted})
    if(NOT BUILD_SHARED_LIBS)
        string(JOIN " " search ${name} ${part_HEADER} ${part_LIBRARIES})
        set_property(GLOBAL APPEND PROPERTY SLUICE_PARTS_TO_FIND "${search}")
    endif()
endfunction()
