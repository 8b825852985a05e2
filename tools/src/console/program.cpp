#include "console/program.hpp"

#include "console/crash.hpp"
#include "console/output.hpp"
#include "internal/held_locks.hpp"

#include <feedlog/error.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

namespace feedlog::tools {
namespace {

enum ExitCode { done = 0, failed = 1, bad_input = 2, busy = 3 };

ExitCode exit_code_of(const std::exception& failure) {
    const auto* const error = dynamic_cast<const Error*>(&failure);
    switch (error ? error->code() : ErrorCode::io) {
    case ErrorCode::invalid_argument:
    case ErrorCode::invalid_event:
    case ErrorCode::too_large:
    case ErrorCode::conflict:
        return bad_input;
    case ErrorCode::busy:
        return busy;
    default:
        return failed;
    }
}

/// If a standard stream is closed, the log file could get its descriptor, and output would then
/// overwrite the log.
void occupy_closed_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(stream, F_GETFD) < 0) {
            ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

/// A message about bad usage may quote an argument, which may be a URL with a password.
std::string without_credentials(std::string text) {
    for (auto start = text.find("://"); start != std::string::npos;
         start = text.find("://", start)) {
        start += 3;
        const auto at = text.rfind('@', text.find(' ', start));
        if (at != std::string::npos && at > start) {
            text.replace(start, at - start, "...");
        }
    }
    return text;
}

void on_terminal_stop(int signal);

void stop_now() {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigset_t before;
    std::signal(SIGTSTP, SIG_DFL);
    ::pthread_sigmask(SIG_UNBLOCK, &stop, &before);
    std::raise(SIGTSTP);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    std::signal(SIGTSTP, on_terminal_stop);
}

/// A process that Ctrl-Z stops with a lock of the log would hold up all its other users.
void on_terminal_stop(int /*signal*/) {
    const int error = errno;
    when_no_lock_is_held(stop_now);
    errno = error;
}

} // namespace

int run_program(const std::function<void()>& work) {
    occupy_closed_streams();
    // With these signals ignored, a write to a closed pipe or past the file size limit returns an
    // error that can be reported.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    if (std::signal(SIGTSTP, on_terminal_stop) == SIG_IGN) {
        std::signal(SIGTSTP, SIG_IGN);
    }
    report_crashes();
    try {
        work();
        return done;
    } catch (const std::exception& failure) {
        print_message("feedlog: " + without_credentials(failure.what()));
        return exit_code_of(failure);
    }
}

} // namespace feedlog::tools
