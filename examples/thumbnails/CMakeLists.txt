find_library(STB_LIBRARY stb)
find_library(SODIUM_LIBRARY sodium)
if(NOT STB_LIBRARY OR NOT SODIUM_LIBRARY OR NOT SLUICE_WITH_OPENSSL)
    message(STATUS "The thumbnails example is left out: it needs libstb, libsodium and OpenSSL")
    return()
endif()

# All but main() is a library, so that tests can use it too.
add_library(thumbnails STATIC accounts.cpp exif.cpp picture.cpp service.cpp)
target_include_directories(thumbnails PUBLIC .)
target_link_libraries(thumbnails PUBLIC sluice::server PRIVATE ${STB_LIBRARY} ${SODIUM_LIBRARY})

add_executable(sluice-example-thumbnails main.cpp)
target_link_libraries(sluice-example-thumbnails PRIVATE thumbnails)
