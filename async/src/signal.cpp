#include <string>

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>

#include <sluice/async/asio.hpp>
#include <sluice/async/signal.hpp>

#include "asio_error.hpp"

namespace sluice::async {

struct signal_set::impl : boost::asio::basic_signal_set<boost::asio::io_context::executor_type> {
    using basic_signal_set::basic_signal_set;
};

signal_set::signal_set(io_context& context, std::initializer_list<int> signals)
    : impl_{std::make_unique<impl>(context.asio())} {
    for (const int number : signals) {
        boost::system::error_code error;
        impl_->add(number, error);  // NOLINT(bugprone-unused-return-value): the same as `error`
        detail::throw_if_failed(error, "cannot catch signal " + std::to_string(number));
        // Without SA_RESTART, the signal would interrupt a blocking call on whichever thread gets it.
        struct sigaction asios{};
        ::sigaction(number, nullptr, &asios);
        asios.sa_flags |= SA_RESTART;
        ::sigaction(number, &asios, nullptr);
    }
}

signal_set::~signal_set() = default;

task<int> signal_set::next() {
    boost::system::error_code error;
    const int number = co_await impl_->async_wait(boost::asio::redirect_error(use_task, error));
    detail::throw_if_failed(error, "cannot wait for a signal");
    co_return number;
}

}  // namespace sluice::async
