#include "server/listener.hpp"

#include <boost/asio/dispatch.hpp>

namespace feedlog::http {
namespace {

using boost::system::error_code;

constexpr Duration accept_pause{100};

} // namespace

Listener::Listener(std::deque<Loop>& loops)
    : loops_{loops}, socket_{loops.front().resources().service.options, loops.front().executor()},
      url_{socket_.listen()}, pause_{loops.front().executor()} {}

void Listener::accept() {
    Loop& loop = loops_[accepted_ % loops_.size()];
    socket_.acceptor().async_accept(
        loop.executor(), [this, &loop](error_code error, Socket socket) {
            if (!socket_.acceptor().is_open()) {
                return;
            }
            if (error) {
                back_off(error);
                return;
            }
            failing_ = false;
            ++accepted_;
            close_on_exec(socket.native_handle());
            asio::dispatch(loop.executor(), [&loop, socket = std::move(socket)]() mutable {
                loop.adopt(std::move(socket));
            });
            accept();
        });
}

/// Out of descriptors, the client stays in the backlog, so retrying at once would spin.
void Listener::back_off(const error_code& error) {
    if (!std::exchange(failing_, true)) {
        loops_.front().resources().report("cannot accept a connection: " + error.message());
    }
    pause_.expires_after(accept_pause);
    pause_.async_wait([this](error_code) {
        if (socket_.acceptor().is_open()) {
            accept();
        }
    });
}

void Listener::close() {
    socket_.close();
    pause_.cancel();
}

} // namespace feedlog::http
