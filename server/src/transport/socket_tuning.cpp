#include "transport/socket_tuning.hpp"

#include <array>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#ifdef __linux__
#include <linux/filter.h>
#endif

namespace sluice::detail {

std::size_t bytes_in_send_buffer(int socket) noexcept {
    int bytes = 0;
    ::ioctl(socket, TIOCOUTQ, &bytes);
    return static_cast<std::size_t>(bytes);
}

void limit_unsent_bytes([[maybe_unused]] int socket, [[maybe_unused]] int bytes) noexcept {
#ifdef TCP_NOTSENT_LOWAT
    ::setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
#endif
}

void reset_on_close(int socket) noexcept {
    const linger none{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

void ignore_new_handshakes([[maybe_unused]] int socket) noexcept {
#ifdef __linux__
    constexpr unsigned flags_offset = 13;  // In the TCP header.
    std::array<sock_filter, 5> drop_syn{{{BPF_LD | BPF_B | BPF_ABS, 0, 0, flags_offset},
                                         {BPF_ALU | BPF_AND | BPF_K, 0, 0, TH_SYN | TH_ACK},
                                         {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, TH_SYN},
                                         {BPF_RET | BPF_K, 0, 0, 0},
                                         {BPF_RET | BPF_K, 0, 0, UINT32_MAX}}};
    const sock_fprog program{drop_syn.size(), drop_syn.data()};
    ::setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
#endif
}

}  // namespace sluice::detail
