#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace sluice::detail {

/// Compresses one body.
class encoder {
public:
    /// The largest input for one `encode` call: at the default level, a few hundred microseconds of work.
    static constexpr std::size_t slice_bytes = 16'384;

    encoder() = default;
    encoder(const encoder&) = delete;
    encoder& operator=(const encoder&) = delete;
    virtual ~encoder() = default;

    /// Flushes: a client can decode all of `slice`, and no work piles up for a later call.
    [[nodiscard]] virtual std::string encode(std::string_view slice, bool is_last) = 0;
};

struct content_coding {
    std::string_view name;
    /// The CMake option that builds it.
    std::string_view build_option;
    /// Null if it was not built.
    std::unique_ptr<encoder> (*make_encoder)(int level);
    /// Compresses a whole body several times as fast. It may be null.
    std::string (*encode_whole)(std::string_view body, int level) = nullptr;

    [[nodiscard]] std::string encode_at_once(std::string_view body, int level) const {
        return encode_whole ? encode_whole(body, level) : make_encoder(level)->encode(body, true);
    }
};

extern const content_coding brotli_coding;
extern const content_coding gzip_coding;
extern const content_coding zstd_coding;

}  // namespace sluice::detail
