#pragma once

#include <pthread.h>

#include <csignal>

namespace feedlog {

/// A thread that is started while this lives takes none of the signals that are sent to the
/// process, which are the embedding program's to handle or to wait for.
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
