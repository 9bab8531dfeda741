cmake_minimum_required(VERSION 3.25)
project(fetching LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(sluice GIT_REPOSITORY ${SLUICE_URL} GIT_TAG ${SLUICE_COMMIT})
FetchContent_MakeAvailable(sluice)

add_executable(service ../service/main.cpp)
target_link_libraries(service PRIVATE sluice::server)
