#pragma once

#include <pthread.h>

#include <csignal>

namespace feedlog {

/// Blocks asynchronous signals on this thread for its lifetime. Threads started meanwhile inherit
/// the mask, which leaves the process's signals to the embedding program.
class SignalsMasked {
public:
    SignalsMasked() {
        sigset_t masked;
        ::sigfillset(&masked);
        for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGSYS, SIGTRAP, SIGPROF}) {
            ::sigdelset(&masked, own);
        }
        ::pthread_sigmask(SIG_BLOCK, &masked, &before_);
    }
    SignalsMasked(const SignalsMasked&) = delete;
    SignalsMasked& operator=(const SignalsMasked&) = delete;
    ~SignalsMasked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

} // namespace feedlog
