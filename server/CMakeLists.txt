find_package(tomlplusplus CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

sluice_add_library(server)
target_link_libraries(sluice_server
    PUBLIC sluice::executor
    PRIVATE Boost::json Boost::url fmt::fmt tomlplusplus::tomlplusplus $<BUILD_INTERFACE:CLI11::CLI11>)
sluice_use_llhttp(sluice_server)
sluice_optional_part(sluice_server zlib HEADER zlib.h LIBRARIES z
    PACKAGE zlib1g-dev SOURCES src/handlers/middleware/gzip_encoder.cpp src/http/body_decoder.cpp src/protocols/websocket/deflate.cpp)
sluice_optional_part(sluice_server brotli HEADER brotli/encode.h LIBRARIES brotlienc brotlidec brotlicommon
    PACKAGE libbrotli-dev SOURCES src/handlers/middleware/brotli_encoder.cpp src/http/body_decoder.cpp)
sluice_optional_part(sluice_server zstd HEADER zstd.h LIBRARIES zstd
    PACKAGE libzstd-dev SOURCES src/handlers/middleware/zstd_encoder.cpp src/http/body_decoder.cpp)
sluice_optional_part(sluice_server libdeflate HEADER libdeflate.h LIBRARIES deflate
    PACKAGE libdeflate-dev SOURCES src/handlers/middleware/gzip_encoder.cpp)
sluice_optional_part(sluice_server simdjson HEADER simdjson.h LIBRARIES simdjson
    PACKAGE libsimdjson-dev SOURCES src/plumbing/utf8.cpp)
sluice_optional_part(sluice_server re2 HEADER re2/re2.h LIBRARIES re2
    PACKAGE libre2-dev SOURCES src/handlers/typed/text_pattern.cpp)
sluice_optional_part(sluice_server cctz HEADER cctz/time_zone.h LIBRARIES cctz
    PACKAGE libcctz-dev SOURCES src/background/time_zone.cpp)
sluice_optional_part(sluice_server sqlite3 HEADER sqlite3.h LIBRARIES sqlite3
    PACKAGE libsqlite3-dev SOURCES src/background/stores.cpp
    ONLY src/background/sqlite.cpp src/background/sqlite_file.cpp src/background/sqlite_store.cpp)
sluice_optional_part(sluice_server openssl HEADER openssl/ssl.h LIBRARIES ssl crypto
    PACKAGE libssl-dev DECLARES SSL_get0_peer_certificate SINCE 3.0
    SOURCES src/handlers/content/cookie_signer.cpp src/transport/tls/tls.cpp src/transport/tls/tls_client.cpp
    ONLY src/transport/tls/openssl_context.cpp src/transport/tls/openssl_session.cpp src/transport/tls/openssl_wire.cpp)
sluice_optional_part(sluice_server nghttp2 HEADER nghttp2/nghttp2.h LIBRARIES nghttp2
    PACKAGE libnghttp2-dev DECLARES nghttp2_option_set_max_continuations SINCE 1.61
    SOURCES src/protocols/http2/http2.cpp src/upstream/client/http2_client.cpp
    ONLY src/protocols/http2/engine_memory.cpp src/protocols/http2/session.cpp src/protocols/http2/shared.cpp src/protocols/http2/stream.cpp)
sluice_optional_part(sluice_server liburing HEADER liburing.h LIBRARIES uring
    PACKAGE liburing-dev DECLARES io_uring_submit_and_get_events SINCE 2.3
    SOURCES src/transport/transport_choice.cpp ONLY src/transport/ring.cpp src/transport/uring_transport.cpp)

set_source_files_properties(src/plumbing/uncleared_text.cpp PROPERTIES COMPILE_OPTIONS -std=c++2b)

sluice_embed_page(sluice_server dashboard src/monitoring/dashboard/page page.js)
sluice_embed_page(sluice_server openapi src/handlers/openapi/viewer
    elements.js json.js schema.js schema_view.js fields.js bodies.js credentials.js request.js response.js operation.js page.js)

# What every request runs through is compiled as one unit, so that calls between its files can be inlined.
if(NOT CMAKE_UNITY_BUILD)
    file(GLOB hot_path CONFIGURE_DEPENDS src/protocols/http1/*.cpp src/http/routing/*.cpp src/dispatch/*.cpp
        src/http/route_pattern.cpp src/http/method.cpp src/http/request_data.cpp src/http/target.cpp src/transport/connection.cpp
        src/transport/transport.cpp src/transport/timeouts.cpp)
    set_source_files_properties(${hot_path} PROPERTIES UNITY_GROUP hot_path)
endif()
