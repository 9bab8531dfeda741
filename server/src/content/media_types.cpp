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
    {"js,mjs,cjs", "text/javascript; charset=utf-8"},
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
    {"7z", "application/x-7z-compressed"},
    {"rar", "application/vnd.rar"},
    {"bz2", "application/x-bzip2"},
    {"xz", "application/x-xz"},
    {"zst", "application/zstd"},
    {"jar", "application/java-archive"},
    {"apk", "application/vnd.android.package-archive"},
    {"epub", "application/epub+zip"},
    {"rtf", "application/rtf"},
    {"doc", "application/msword"},
    {"xls", "application/vnd.ms-excel"},
    {"ppt", "application/vnd.ms-powerpoint"},
    {"docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"},
    {"xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
    {"pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation"},
    {"odt", "application/vnd.oasis.opendocument.text"},
    {"ods", "application/vnd.oasis.opendocument.spreadsheet"},
    {"odp", "application/vnd.oasis.opendocument.presentation"},
    {"toml", "application/toml"},
    {"jsonld", "application/ld+json"},
    {"geojson", "application/geo+json"},
    {"ndjson,jsonl", "application/x-ndjson"},
    {"mpd", "application/dash+xml"},
    {"eot", "application/vnd.ms-fontobject"},
    {"tsv", "text/tab-separated-values; charset=utf-8"},
    {"vcf", "text/vcard; charset=utf-8"},
    {"apng", "image/apng"},
    {"heic", "image/heic"},
    {"heif", "image/heif"},
    {"jxl", "image/jxl"},
    {"aac", "audio/aac"},
    {"weba", "audio/webm"},
    {"mid,midi", "audio/midi"},
    {"ogv", "video/ogg"},
    {"mpeg,mpg", "video/mpeg"},
    {"mkv", "video/matroska"},
    {"avi", "video/x-msvideo"},
    {"3gp", "video/3gpp"},
    {"ts", "video/mp2t"},
    {"glb", "model/gltf-binary"},
    {"gltf", "model/gltf+json"},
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
