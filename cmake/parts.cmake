include(${CMAKE_CURRENT_LIST_DIR}/sluice-find-part.cmake)

# sluice_link_part(<target> <Debian's package> <name> <header> <library>...)
#
# Links a part that was found. A static library leaves the linking to its user, so it records what that needs.
function(sluice_link_part target package name)
    target_link_libraries(${target} PRIVATE sluice::with_${name})
    if(NOT BUILD_SHARED_LIBS)
        string(JOIN " " search ${target} ${name} ${ARGN})
        set_property(GLOBAL APPEND PROPERTY SLUICE_PARTS_TO_FIND "${search}")
        set_property(GLOBAL APPEND PROPERTY SLUICE_DEBIAN_PACKAGES ${package})
    endif()
endfunction()

# sluice_optional_part(<target> <name> HEADER <file> LIBRARIES <name>... PACKAGE <Debian's> SOURCES <file>...
#                      [ONLY <file>...] [DECLARES <symbol> SINCE <version>])
#
# Adds the option SLUICE_WITH_<NAME>, on if the part is found. If it is on, `target` links the part, and only
# SOURCES are compiled with the macro of the same name. If it is off, the files under ONLY are not compiled.
# A header that lacks the symbol is too old. Call it in the folder that defines `target`.
function(sluice_optional_part target name)
    cmake_parse_arguments(PARSE_ARGV 2 part "" "HEADER;PACKAGE;DECLARES;SINCE" "LIBRARIES;SOURCES;ONLY")
    string(TOUPPER SLUICE_WITH_${name} wanted)
    sluice_find_part(${name} ${part_HEADER} ${part_LIBRARIES})
    sluice_part_declares(found ${name} ${part_HEADER} "${part_DECLARES}")
    option(${wanted} "Build the parts of sluice that need ${name}" ${found})
    if(NOT ${wanted})
        set_property(SOURCE ${part_ONLY} PROPERTY HEADER_FILE_ONLY ON)
        return()
    elseif(NOT found)
        if(part_SINCE)
            string(APPEND name " ${part_SINCE} or newer")
        endif()
        message(FATAL_ERROR "${wanted} is on, but ${name} was not found. Install it (on Debian, ${part_PACKAGE}), "
            "add its prefix to CMAKE_PREFIX_PATH, or pass -D${wanted}=OFF")
    endif()

    sluice_link_part(${target} ${part_PACKAGE} ${name} ${part_HEADER} ${part_LIBRARIES})
    set_property(GLOBAL APPEND PROPERTY SLUICE_BUILT_PARTS ${name})
    set_property(SOURCE ${part_SOURCES} APPEND PROPERTY COMPILE_DEFINITIONS ${wanted})
endfunction()

# Sets `result` to whether the part was found, with a line in its header that matches the pattern.
function(sluice_part_declares result name header pattern)
    set(${result} OFF PARENT_SCOPE)
    if(TARGET sluice::with_${name})
        file(READ ${SLUICE_${name}_INCLUDE_DIR}/${header} text)
        if(NOT pattern OR text MATCHES "${pattern}")
            set(${result} ON PARENT_SCOPE)
        endif()
    endif()
endfunction()
