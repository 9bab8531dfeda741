find_path(SODIUM_INCLUDE_DIR sodium.h REQUIRED)
find_library(SODIUM_LIBRARY sodium REQUIRED)

add_executable(sluice-reference)
sluice_add_sources(sluice-reference reference)
target_include_directories(sluice-reference SYSTEM PRIVATE ${SODIUM_INCLUDE_DIR})
target_link_libraries(sluice-reference PRIVATE sluice::server Boost::json ${SODIUM_LIBRARY})

if(SLUICE_WITH_SQLITE3)
    target_compile_definitions(sluice-reference PRIVATE SLUICE_REFERENCE_JOBS)
endif()

# The example of a third-party backend is measured beside the built-in ones.
find_package(TBB CONFIG QUIET)
if(TBB_FOUND)
    target_include_directories(sluice-reference PRIVATE ${PROJECT_SOURCE_DIR}/examples/tbb_backend)
    target_compile_definitions(sluice-reference PRIVATE SLUICE_REFERENCE_TBB)
    target_link_libraries(sluice-reference PRIVATE TBB::tbb)
endif()

add_subdirectory(tool)
add_subdirectory(figures EXCLUDE_FROM_ALL)
