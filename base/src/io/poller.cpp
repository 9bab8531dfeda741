#include <sluice/io/detail/poller.hpp>

namespace sluice::detail {

std::unique_ptr<poller> make_poller(async::io_context& context) {
#ifdef __linux__
    return make_epoll_poller(context);
#else
    return make_asio_poller(context);
#endif
}

}  // namespace sluice::detail
