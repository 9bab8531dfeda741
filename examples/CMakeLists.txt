# Builds the folder `name` into the program sluice-example-<name>, linked with any further arguments.
function(sluice_add_example name)
    add_executable(sluice-example-${name})
    sluice_add_sources(sluice-example-${name} ${name})
    target_link_libraries(sluice-example-${name} PRIVATE sluice::server ${ARGN})
endfunction()

sluice_add_example(hello)
sluice_add_example(frame_loop)
sluice_add_example(live_queues)
add_subdirectory(search)
add_subdirectory(thumbnails)

find_package(TBB CONFIG QUIET)
if(TBB_FOUND)
    sluice_add_example(tbb_backend TBB::tbb)
endif()

find_package(SQLite3 3.38 QUIET)
if(SQLite3_FOUND)
    sluice_add_example(tracker SQLite::SQLite3)
endif()
