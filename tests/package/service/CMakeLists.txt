cmake_minimum_required(VERSION 3.25)
project(service LANGUAGES CXX)

find_package(sluice 1.1 REQUIRED)

add_executable(service main.cpp)
target_link_libraries(service PRIVATE sluice::server)
