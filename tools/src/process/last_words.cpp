#include "process/last_words.hpp"

#include <pthread.h>

#include <csignal>

namespace feedlog::tools {

LastWords::LastWords(std::function<void()> speak) {
    sigset_t signals;
    sigemptyset(&signals);
    // A shell has its background commands ignore SIGINT.
    for (const int signal : {SIGINT, SIGTERM}) {
        if (struct sigaction action{};
            ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
            sigaddset(&signals, signal);
        }
    }
    sigaddset(&signals, SIGURG); // Ends the wait. By default it is ignored.
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    listener_ = std::jthread{[signals, speak = std::move(speak)](const std::stop_token& stop) {
        for (int signal = 0; !stop.stop_requested() && ::sigwait(&signals, &signal) == 0;) {
            if (signal != SIGURG) {
                // A second signal then ends the process at once.
                ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
                speak();
                std::raise(signal);
            }
        }
    }};
}

LastWords::~LastWords() {
    listener_.request_stop();
    ::pthread_kill(listener_.native_handle(), SIGURG);
}

} // namespace feedlog::tools
