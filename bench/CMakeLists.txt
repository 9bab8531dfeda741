find_path(SODIUM_INCLUDE_DIR sodium.h REQUIRED)
find_library(SODIUM_LIBRARY sodium REQUIRED)

add_executable(sluice-reference)
sluice_add_sources(sluice-reference reference)
target_include_directories(sluice-reference SYSTEM PRIVATE ${SODIUM_INCLUDE_DIR})
target_link_libraries(sluice-reference PRIVATE sluice::server Boost::json ${SODIUM_LIBRARY})

add_subdirectory(tool)
add_subdirectory(figures EXCLUDE_FROM_ALL)
