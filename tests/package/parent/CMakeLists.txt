cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)
enable_testing()

add_subdirectory(${SLUICE_CHECKOUT} sluice)

add_executable(service ../service/main.cpp)
target_link_libraries(service PRIVATE sluice::async sluice::threadpool sluice::executor sluice::server)

get_directory_property(folders DIRECTORY ${SLUICE_CHECKOUT} SUBDIRECTORIES)
list(TRANSFORM folders REPLACE ".*/" "")
if(NOT folders STREQUAL "async;threadpool;base;executor;server")
    message(FATAL_ERROR "sluice added more than its libraries: ${folders}")
endif()
if(CMAKE_BUILD_TYPE)
    message(FATAL_ERROR "sluice set the build type to ${CMAKE_BUILD_TYPE}")
endif()
