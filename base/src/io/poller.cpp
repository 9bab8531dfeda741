#include <sluice/io/detail/poller.hpp>

namespace sluice::detail {

std::vector<std::string> transport_names() {
#ifdef __linux__
    return {"epoll", "asio"};
#else
    return {"asio"};
#endif
}

std::unique_ptr<poller> make_poller([[maybe_unused]] std::string_view transport, async::io_context& context) {
#ifdef __linux__
    if (transport == "epoll") {
        return make_epoll_poller(context);
    }
#endif
    return make_asio_poller(context);
}

}  // namespace sluice::detail
