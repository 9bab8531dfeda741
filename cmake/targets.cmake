# Adds to `target` every .cpp file under the given folders.
function(sluice_add_sources target)
    list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
    target_sources(${target} PRIVATE ${sources})
    # Most of the time goes to the headers, so each folder is one unit, unless the whole build is batched anyway.
    if(NOT CMAKE_UNITY_BUILD)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
        foreach(source IN LISTS sources)
            cmake_path(GET source PARENT_PATH folder)
            cmake_path(GET folder FILENAME name)
            string(MAKE_C_IDENTIFIER "in_${name}" group)
            set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
        endforeach()
    endif()
endfunction()

# Installs `target` so that it finds sluice's shared libraries wherever the prefix is moved.
function(sluice_install_target target)
    if(BUILD_SHARED_LIBS AND NOT CMAKE_INSTALL_RPATH)
        file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
        set_property(TARGET ${target} PROPERTY INSTALL_RPATH $ORIGIN $ORIGIN/${libraries})
    endif()
    install(TARGETS ${target} ${ARGN})
endfunction()

# Defines sluice::<name> from the current folder's include/ and src/.
function(sluice_add_library name)
    add_library(sluice_${name})
    add_library(sluice::${name} ALIAS sluice_${name})
    sluice_add_sources(sluice_${name} src)
    target_compile_features(sluice_${name} PUBLIC cxx_std_20)
    target_include_directories(sluice_${name}
        PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
        PRIVATE src)
    # The higher libraries and the tests use these headers, but no public one does, so they are not installed.
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/internal)
        target_include_directories(sluice_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/internal>)
    endif()
    set_target_properties(sluice_${name} PROPERTIES
        EXPORT_NAME ${name}
        VERSION ${PROJECT_VERSION}
        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    if(SLUICE_INSTALL)
        sluice_install_target(sluice_${name} EXPORT sluice-${name})
        install(DIRECTORY include/ TYPE INCLUDE)
    endif()
endfunction()

# Sets `result` to the source by which a Content-Security-Policy allows an inline element with this text.
function(sluice_policy_source result text)
    set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
    string(SHA256 digest "${text}")
    string(REGEX MATCHALL "..." groups "${digest}00")
    set(base64 "")
    foreach(group IN LISTS groups)
        foreach(digit IN ITEMS "0x${group} / 64" "0x${group} % 64")
            math(EXPR digit "${digit}")
            string(SUBSTRING ${alphabet} ${digit} 1 letter)
            string(APPEND base64 ${letter})
        endforeach()
    endforeach()
    string(SUBSTRING ${base64} 0 43 base64)
    set(${result} "'sha256-${base64}='" PARENT_SCOPE)
endfunction()

# Joins the folder's page.html, its page.css and the further arguments, which become one script, into the string
# literal <name>_page.inc. <name>_page_policy.inc has the directives that allow this style and this script alone.
function(sluice_embed_page target name folder)
    set(script "\n")
    foreach(part IN LISTS ARGN)
        file(READ ${folder}/${part} text)
        string(APPEND script "${text}")
    endforeach()
    file(READ ${folder}/page.html html)
    file(READ ${folder}/page.css style)
    string(PREPEND style "\n")
    foreach(part IN ITEMS page.html page.css ${ARGN})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${part})
    endforeach()

    sluice_policy_source(script_source "${script}")
    sluice_policy_source(style_source "${style}")
    file(CONFIGURE OUTPUT generated/${name}_page.inc @ONLY
        CONTENT "R\"page(@html@<style>@style@</style>\n<script type=\"module\">@script@</script>\n)page\"\n")
    file(CONFIGURE OUTPUT generated/${name}_page_policy.inc @ONLY
        CONTENT "\"script-src @script_source@; style-src @style_source@\"\n")
    target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()
