sluice_add_library(executor)
target_link_libraries(sluice_executor PUBLIC sluice::base sluice::threadpool PRIVATE fmt::fmt)

file(GLOB redis_sources CONFIGURE_DEPENDS src/redis/*.cpp)
sluice_optional_part(sluice_executor hiredis HEADER hiredis/hiredis.h LIBRARIES hiredis
    PACKAGE libhiredis-dev SOURCES src/backends/redis_backend.cpp ONLY ${redis_sources})
sluice_optional_part(sluice_executor hiredis_ssl HEADER hiredis/hiredis_ssl.h LIBRARIES hiredis_ssl hiredis ssl crypto
    PACKAGE libhiredis-dev SOURCES src/redis/connection.cpp)
