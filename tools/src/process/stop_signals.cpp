#include "process/stop_signals.hpp"

#include "console/output.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <system_error>

namespace feedlog::tools {
namespace {

int opened(int descriptor) {
    if (descriptor < 0) {
        throw std::system_error{errno, std::generic_category(), "cannot watch for signals"};
    }
    return descriptor;
}

} // namespace

sigset_t block_stop_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return signals;
}

StopSignals::StopSignals() : ending_{opened(::eventfd(0, EFD_CLOEXEC))} {
    const sigset_t blocked = block_stop_signals();
    signals_ = opened(::signalfd(-1, &blocked, SFD_NONBLOCK | SFD_CLOEXEC));
    watcher_ = std::thread{[this] { watch(); }};
}

StopSignals::~StopSignals() {
    ::eventfd_write(ending_, 1);
    watcher_.join();
    ::close(signals_);
    ::close(ending_);
}

void StopSignals::handle_pending() {
    const std::scoped_lock lock{mutex_};
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the descriptor does not block.
    for (signalfd_siginfo signal{}; ::read(signals_, &signal, sizeof signal) > 0;) {
        if (first_.request_stop()) {
            print_message("feedlog: stopping. A second signal ends what is still running.");
        } else {
            second_.request_stop();
        }
    }
}

void StopSignals::watch() {
    std::array<pollfd, 2> wanted{{{signals_, POLLIN, 0}, {ending_, POLLIN, 0}}};
    while (wanted[1].revents == 0) {
        ::poll(wanted.data(), wanted.size(), -1);
        handle_pending();
    }
}

} // namespace feedlog::tools
