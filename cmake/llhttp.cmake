function(sluice_read_llhttp_version result folder)
    set(version none)
    if(EXISTS ${folder}/llhttp.h)
        file(STRINGS ${folder}/llhttp.h numbers REGEX "^#define LLHTTP_VERSION_(MAJOR|MINOR|PATCH) ")
        list(TRANSFORM numbers REPLACE "[^0-9]" "")
        list(JOIN numbers . version)
    endif()
    set(${result} ${version} PARENT_SCOPE)
endfunction()

# Gives `target` llhttp: an installed version 9.2.1 or newer if there is one, else Debian 12's sources of version 8.
# llhttp's own CMake package has no version, and names its target differently from one build to the next.
function(sluice_use_llhttp target)
    sluice_find_part(llhttp llhttp.h llhttp)
    sluice_read_llhttp_version(installed "${SLUICE_llhttp_INCLUDE_DIR}")
    if(TARGET sluice::with_llhttp AND installed VERSION_GREATER_EQUAL 9.2.1)
        sluice_link_part(${target} libllhttp-dev llhttp llhttp.h llhttp)
        return()
    endif()
    find_path(SLUICE_LLHTTP_SOURCES llhttp.c PATH_SUFFIXES share/llhttp)
    find_path(SLUICE_LLHTTP_HEADERS llhttp.h PATHS ${SLUICE_LLHTTP_SOURCES}/../include/llhttp NO_DEFAULT_PATH)
    sluice_read_llhttp_version(of_sources "${SLUICE_LLHTTP_HEADERS}")
    if(NOT of_sources MATCHES "^8[.]" AND NOT of_sources VERSION_GREATER_EQUAL 9.2.1)
        # So that the next run finds one that is installed meanwhile.
        foreach(found IN ITEMS llhttp_INCLUDE_DIR llhttp_LIBRARY LLHTTP_SOURCES LLHTTP_HEADERS)
            unset(SLUICE_${found} CACHE)
        endforeach()
        message(FATAL_ERROR "sluice needs llhttp 9.2.1 or newer, or Debian 12's package node-llhttp. Other versions "
            "misframe requests. Found as a library: ${installed}; as sources: ${of_sources}. If your system has no "
            "such package, build a release of llhttp, and install it or add its prefix to CMAKE_PREFIX_PATH")
    endif()
    set(sources llhttp.c api.c http.c)
    list(TRANSFORM sources PREPEND ${SLUICE_LLHTTP_SOURCES}/)
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    target_include_directories(${target} SYSTEM PRIVATE ${SLUICE_LLHTTP_HEADERS})
    # Version 8's default, loose mode misframes requests.
    target_compile_definitions(${target} PRIVATE LLHTTP_STRICT_MODE=1)
endfunction()
