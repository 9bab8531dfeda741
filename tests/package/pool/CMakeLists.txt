cmake_minimum_required(VERSION 3.25)
project(pool LANGUAGES CXX)

find_package(sluice ${WANTED} REQUIRED)
if(TARGET sluice::executor OR NOT sluice_threadpool_FOUND OR sluice_http3_FOUND)
    message(FATAL_ERROR "find_package did not go by the components")
endif()

add_executable(pool main.cpp)
target_link_libraries(pool PRIVATE sluice::threadpool)
