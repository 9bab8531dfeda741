#include "content/media_types.hpp"

#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

namespace {

struct extension_type {
    std::string_view extensions;
    media_type type;
};

constexpr auto extension_types = std::to_array<extension_type>({
    {"html,htm", media::html},
    {"css", "text/css; charset=utf-8"},
    {"js,mjs", "text/javascript; charset=utf-8"},
    {"json,map", media::json},
    {"txt,log", media::text},
    {"csv", "text/csv; charset=utf-8"},
    {"md", "text/markdown; charset=utf-8"},
    {"ics", "text/calendar; charset=utf-8"},
    {"vtt", "text/vtt; charset=utf-8"},
    {"png", "image/png"},
    {"jpg,jpeg", "image/jpeg"},
    {"svg", "image/svg+xml"},
    {"webp", "image/webp"},
    {"avif", "image/avif"},
    {"gif", "image/gif"},
    {"ico", "image/vnd.microsoft.icon"},
    {"bmp", "image/bmp"},
    {"tif,tiff", "image/tiff"},
    {"woff2", "font/woff2"},
    {"woff", "font/woff"},
    {"ttf", "font/ttf"},
    {"otf", "font/otf"},
    {"mp3", "audio/mpeg"},
    {"m4a", "audio/mp4"},
    {"ogg,oga,opus", "audio/ogg"},
    {"wav", "audio/wav"},
    {"flac", "audio/flac"},
    {"mp4,m4v", "video/mp4"},
    {"webm", "video/webm"},
    {"mov", "video/quicktime"},
    {"m3u8", "application/vnd.apple.mpegurl"},
    {"wasm", "application/wasm"},
    {"webmanifest", "application/manifest+json"},
    {"xml", "application/xml"},
    {"xhtml", "application/xhtml+xml"},
    {"atom", "application/atom+xml"},
    {"rss", "application/rss+xml"},
    {"yaml,yml", "application/yaml"},
    {"pdf", "application/pdf"},
    {"zip", "application/zip"},
    {"gz,tgz", "application/gzip"},
    {"tar", "application/x-tar"},
});

}  // namespace

media_type media_type_of_file(std::string_view path) noexcept {
    if (const std::size_t dot = path.rfind('.'); dot != std::string_view::npos) {
        for (const auto& [extensions, type] : extension_types) {
            if (list_contains(extensions, path.substr(dot + 1))) {
                return type;
            }
        }
    }
    return media::binary;
}

}  // namespace sluice::detail
