#include "plumbing/sha1.hpp"

#include <array>
#include <bit>

#include <boost/endian/conversion.hpp>

namespace sluice::detail {

namespace {

using sha1_state = std::array<std::uint32_t, 5>;

void add_sha1_block(sha1_state& state, const unsigned char* block) noexcept {
    constexpr std::array<std::uint32_t, 4> constants{0x5A827999, 0x6ED9EBA1, 0x8F1BBCDC, 0xCA62C1D6};
    std::array<std::uint32_t, 80> words{};
    sha1_state next = state;
    for (std::size_t step = 0; step < words.size(); ++step) {
        words[step] =
            step < 16 ? boost::endian::load_big_u32(block + 4 * step)
                      : std::rotl(words[step - 3] ^ words[step - 8] ^ words[step - 14] ^ words[step - 16], 1);
        const auto [a, b, c, d, e] = next;
        const std::array<std::uint32_t, 4> mixed{(b & c) | (~b & d), b ^ c ^ d, (b & c) | (b & d) | (c & d),
                                                 b ^ c ^ d};
        next = {std::rotl(a, 5) + mixed[step / 20] + e + words[step] + constants[step / 20], a,
                std::rotl(b, 30), c, d};
    }
    for (std::size_t index = 0; index < state.size(); ++index) {
        state[index] += next[index];
    }
}

}  // namespace

std::string sha1_of(std::string message) {
    const std::uint64_t bits = 8 * message.size();
    message += '\x80';
    message.resize((message.size() + sizeof bits + 63) / 64 * 64);
    auto* const bytes = reinterpret_cast<unsigned char*>(message.data());
    boost::endian::store_big_u64(bytes + message.size() - sizeof bits, bits);

    sha1_state state{0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0};
    for (std::size_t at = 0; at < message.size(); at += 64) {
        add_sha1_block(state, bytes + at);
    }
    for (std::size_t index = 0; index < state.size(); ++index) {
        boost::endian::store_big_u32(bytes + 4 * index, state[index]);
    }
    return message.substr(0, sizeof state);
}

}  // namespace sluice::detail
