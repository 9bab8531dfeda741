# Adds to `target` every .cpp file under the given folders.
function(sluice_add_sources target)
    list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
    target_sources(${target} PRIVATE ${sources})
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
    set_target_properties(sluice_${name} PROPERTIES
        EXPORT_NAME ${name}
        VERSION ${PROJECT_VERSION}
        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    if(SLUICE_INSTALL)
        install(TARGETS sluice_${name} EXPORT sluice-targets)
        install(DIRECTORY include/ TYPE INCLUDE)
    endif()
endfunction()
