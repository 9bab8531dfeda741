#include <charconv>

#include <fmt/format.h>

#include <sluice/text/detail/syntax.hpp>
#include <sluice/text/detail/url.hpp>

namespace sluice::detail {

std::string percent_decode(std::string_view text, char plus) {
    std::string decoded{text};
    char* written = decoded.data();
    for (const char *at = text.data(), *end = at + text.size(); at != end; ++at) {
        unsigned char code = 0;
        if (*at == '%' && end - at > 2 && std::from_chars(at + 1, at + 3, code, 16).ptr == at + 3) {
            *written++ = static_cast<char>(code);
            at += 2;
        } else {
            *written++ = *at == '+' ? plus : *at;
        }
    }
    decoded.resize(static_cast<std::size_t>(written - decoded.data()));
    return decoded;
}

std::string percent_encode(std::string_view text, bool (*kept)(char)) {
    std::string encoded;
    for (const char letter : text) {
        kept(letter) ? encoded += letter
                     : encoded += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
    return encoded;
}

bool is_host(std::string_view text) noexcept {
    static constexpr alphanumeric_and host_letters{"-._~%!$&'()*+,;=:[]"};
    return host_letters.has_all(text);
}

host_and_port_text::host_and_port_text(std::string_view authority) {
    const std::size_t colon = authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
    host = authority.substr(0, colon);
    std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
    if (colon != std::string_view::npos) {
        port = authority.substr(colon + 1);
    }
}

}  // namespace sluice::detail
