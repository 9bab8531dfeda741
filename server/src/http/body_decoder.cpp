#include "http/body_decoder.hpp"

#include <cstdlib>
#include <new>

#include <sluice/server/problem.hpp>
#include <sluice/text/detail/syntax.hpp>

#ifdef SLUICE_WITH_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif
#ifdef SLUICE_WITH_BROTLI
#include <brotli/decode.h>
#endif
#ifdef SLUICE_WITH_ZSTD
#include <zstd.h>
#endif

namespace sluice::detail {
namespace {

#ifdef SLUICE_WITH_ZLIB

/// For `gzip` and `deflate`. The second means zlib's format, but .NET and others send it without its header.
class zlib_decoder final : public body_decoder {
public:
    explicit zlib_decoder(bool may_be_raw) : may_be_raw_{may_be_raw} {
        if (inflateInit2(&stream_, MAX_WBITS + either_header) != Z_OK) {
            throw std::bad_alloc{};
        }
        state_bytes = std::size_t{40} << 10U;
    }
    ~zlib_decoder() override { inflateEnd(&stream_); }

private:
    static constexpr int either_header = 32;

    outcome decode(std::string_view& input, std::string& output) override {
        if (std::exchange(may_be_raw_, false) && (input.front() & 0x0F) != Z_DEFLATED &&
            input.front() != 0x1F) {
            inflateReset2(&stream_, -MAX_WBITS);
        } else if (has_ended_ && !input.empty()) {
            inflateReset(&stream_);  // Several gzip members in a row are one body.
        }
        stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
        stream_.avail_in = static_cast<uInt>(input.size());
        stream_.next_out = reinterpret_cast<Bytef*>(output.data());
        stream_.avail_out = static_cast<uInt>(output.size());
        const int result = inflate(&stream_, Z_NO_FLUSH);
        input.remove_prefix(input.size() - stream_.avail_in);
        output.resize(output.size() - stream_.avail_out);
        has_ended_ = result == Z_STREAM_END;
        if (has_ended_) {
            return outcome::complete;
        }
        return result == Z_OK || result == Z_BUF_ERROR ? outcome::wants_more : outcome::damaged;
    }

    z_stream stream_{};
    bool may_be_raw_;
    bool has_ended_ = false;
};

#endif

#ifdef SLUICE_WITH_BROTLI

class brotli_decoder final : public body_decoder {
public:
    brotli_decoder() {
        if (!state_) {
            throw std::bad_alloc{};
        }
    }
    ~brotli_decoder() override { BrotliDecoderDestroyInstance(state_); }

private:
    // The client chooses the window, of up to 16 MiB, so it has to be counted.
    static void* allocate(void* self, std::size_t size) {
        std::size_t& known = static_cast<brotli_decoder*>(self)->state_bytes;
        known = std::max(known, size);
        return std::malloc(size);
    }
    static void release(void*, void* memory) { std::free(memory); }

    outcome decode(std::string_view& input, std::string& output) override {
        const auto* next_in = reinterpret_cast<const std::uint8_t*>(input.data());
        auto* next_out = reinterpret_cast<std::uint8_t*>(output.data());
        std::size_t unread = input.size();
        std::size_t room = output.size();
        const BrotliDecoderResult result =
            BrotliDecoderDecompressStream(state_, &unread, &next_in, &room, &next_out, nullptr);
        input.remove_prefix(input.size() - unread);
        output.resize(output.size() - room);
        if (result == BROTLI_DECODER_RESULT_SUCCESS) {
            return unread == 0 ? outcome::complete : outcome::damaged;
        }
        return result == BROTLI_DECODER_RESULT_ERROR ? outcome::damaged : outcome::wants_more;
    }

    BrotliDecoderState* state_ = BrotliDecoderCreateInstance(allocate, release, this);
};

#endif

#ifdef SLUICE_WITH_ZSTD

class zstd_decoder final : public body_decoder {
public:
    zstd_decoder() {
        if (!state_) {
            throw std::bad_alloc{};
        }
        ZSTD_DCtx_setParameter(state_, ZSTD_d_windowLogMax, 23);  // RFC 9659
    }
    ~zstd_decoder() override { ZSTD_freeDCtx(state_); }

private:
    outcome decode(std::string_view& input, std::string& output) override {
        ZSTD_inBuffer unread{input.data(), input.size(), 0};
        ZSTD_outBuffer room{output.data(), output.size(), 0};
        const std::size_t result = ZSTD_decompressStream(state_, &room, &unread);
        input.remove_prefix(unread.pos);
        output.resize(room.pos);
        state_bytes = ZSTD_sizeof_DCtx(state_);
        if (ZSTD_isError(result)) {
            return outcome::damaged;
        }
        return result == 0 ? outcome::complete : outcome::wants_more;
    }

    ZSTD_DCtx* state_ = ZSTD_createDCtx();
};

#endif

}  // namespace

std::unique_ptr<body_decoder> body_decoder::make([[maybe_unused]] std::string_view coding) {
#ifdef SLUICE_WITH_ZLIB
    if (list_contains("gzip,x-gzip,deflate", coding)) {
        return std::make_unique<zlib_decoder>(equals_ignoring_case(coding, "deflate"));
    }
#endif
#ifdef SLUICE_WITH_BROTLI
    if (equals_ignoring_case(coding, "br")) {
        return std::make_unique<brotli_decoder>();
    }
#endif
#ifdef SLUICE_WITH_ZSTD
    if (equals_ignoring_case(coding, "zstd")) {
        return std::make_unique<zstd_decoder>();
    }
#endif
    return nullptr;
}

std::string_view body_decoder::known_codings() noexcept {
    return
#ifdef SLUICE_WITH_ZLIB
        "gzip, deflate, "
#endif
#ifdef SLUICE_WITH_BROTLI
        "br, "
#endif
#ifdef SLUICE_WITH_ZSTD
        "zstd, "
#endif
        "identity";
}

void body_decoder::add(std::string_view encoded) {
    input_.erase(0, std::exchange(taken_, 0)).append(encoded);
}

std::string body_decoder::next() {
    std::string_view input = std::string_view{input_}.substr(taken_, piece_bytes);
    const std::size_t offered = input.size();
    std::string output(piece_bytes, '\0');
    const outcome result = decode(input, output);
    if (result == outcome::damaged) {
        throw problem{status::bad_request, "the body is not valid in the coding that Content-Encoding names"};
    }
    taken_ += offered - input.size();
    is_complete_ = result == outcome::complete;
    may_have_output_ = !is_complete_ && output.size() == piece_bytes;
    return output;
}

void body_decoder::expect_end() const {
    if (!is_complete_) {
        throw problem{status::bad_request,
                      "the body ends before its compressed data does (Content-Encoding)"};
    }
}

}  // namespace sluice::detail
