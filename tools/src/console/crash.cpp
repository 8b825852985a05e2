#include "console/crash.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <tuple>

namespace feedlog::tools {
namespace {

constexpr std::array crash_signals{SIGBUS, SIGSEGV, SIGABRT, SIGFPE};

void on_crash(int /*signal*/) {
    constexpr std::string_view message =
        "feedlog: stopped by a crash. The file may be damaged: check it with `feedlog verify`\n";
    std::ignore = ::write(STDERR_FILENO, message.data(), message.size());
    ::_exit(1);
}

void handle_crashes_with(void (*handler)(int)) {
    for (const int signal : crash_signals) {
        std::signal(signal, handler);
    }
}

[[noreturn]] void report_end_by(int signal, const std::string& file) {
    const std::string ending =
        "the check of " + quote(file) + " was ended by a signal (" + ::sigdescr_np(signal) + ')';
    if (std::ranges::count(crash_signals, signal) == 0) {
        throw Error{ErrorCode::io, ending};
    }
    throw Error{ErrorCode::damaged,
                ending + ": the file may be truncated, or damaged in its page structure"};
}

} // namespace

void report_crashes() {
    handle_crashes_with(on_crash);
}

void continue_in_child(const std::string& file) {
    // If whoever started the program ignores this signal, there would be no child to wait for.
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t child = ::fork();
    if (child == 0) {
        // A core dump would be a copy of the events, and the child must not outlive its parent.
        const rlimit none{};
        ::setrlimit(RLIMIT_CORE, &none);
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        handle_crashes_with(SIG_DFL);
        return;
    }
    int status = 0;
    if (child < 0 || ::waitpid(child, &status, 0) < 0) {
        throw std::system_error{errno, std::generic_category(), "cannot run the check"};
    }
    if (WIFSIGNALED(status)) {
        report_end_by(WTERMSIG(status), file);
    }
    ::_exit(WEXITSTATUS(status));
}

} // namespace feedlog::tools
