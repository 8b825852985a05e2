#include "process/child.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

namespace feedlog::tools {
namespace {

struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
};

/// Unlike a pipe, a file in memory never makes us wait for a child that does not read it.
std::unique_ptr<std::FILE, Close> file_with(const std::string& text) {
    std::unique_ptr<std::FILE, Close> file{::fdopen(::memfd_create("events", MFD_CLOEXEC), "w")};
    if (!file || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
        std::fflush(file.get()) != 0 || ::lseek(::fileno(file.get()), 0, SEEK_SET) != 0) {
        throw std::system_error{errno, std::generic_category(), "cannot hold the command's input"};
    }
    return file;
}

std::vector<std::string> environment_of(const Child& child) {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry;
        if (!child.variables.contains(text.substr(0, text.find('=')))) {
            entries.push_back(text);
        }
    }
    for (const auto& [name, value] : child.variables) {
        if (value) {
            // A NUL, which another server's event may hold, would cut the value short.
            entries.push_back(
                name + '=' + (value->find('\0') == std::string::npos ? *value : printable(*value)));
        }
    }
    return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
    return pointers;
}

/// Gives a child its input and closes our other descriptors, and restores its signal mask and
/// handlers to the defaults.
struct SpawnOptions {
    explicit SpawnOptions(int input) {
        ::posix_spawn_file_actions_init(&files);
        ::posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
        ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

        ::posix_spawnattr_init(&attributes);
        ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
        sigset_t signals;
        sigemptyset(&signals);
        ::posix_spawnattr_setsigmask(&attributes, &signals);
        sigaddset(&signals, SIGPIPE);
        sigaddset(&signals, SIGXFSZ);
        ::posix_spawnattr_setsigdefault(&attributes, &signals);
    }
    SpawnOptions(const SpawnOptions&) = delete;
    SpawnOptions& operator=(const SpawnOptions&) = delete;
    ~SpawnOptions() {
        ::posix_spawnattr_destroy(&attributes);
        ::posix_spawn_file_actions_destroy(&files);
    }

    posix_spawn_file_actions_t files{};
    posix_spawnattr_t attributes{};
};

siginfo_t wait_for(pid_t child, int flags) {
    siginfo_t end{};
    while (::waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | flags) != 0) {
        if (errno != EINTR) {
            throw std::system_error{errno, std::generic_category(), "cannot wait for the command"};
        }
    }
    return end;
}

siginfo_t finish(pid_t child, const std::stop_token& kill) {
    {
        // The child is not reaped while it may be killed, so its id cannot go to another process.
        const std::stop_callback killer{kill, [child] { ::kill(child, SIGKILL); }};
        wait_for(child, WNOWAIT);
    }
    return wait_for(child, 0);
}

} // namespace

std::optional<std::string> Child::run(const std::stop_token& kill) const {
    // If our parent left SIGCHLD ignored, the kernel would discard the child's exit status.
    std::signal(SIGCHLD, SIG_DFL);
    const auto file = file_with(input);
    const SpawnOptions options{::fileno(file.get())};
    std::vector<std::string> arguments = words;
    std::vector<std::string> environment = environment_of(*this);
    pid_t child = 0;
    const int refusal =
        ::posix_spawnp(&child, words.front().c_str(), &options.files, &options.attributes,
                       pointers_to(arguments).data(), pointers_to(environment).data());
    const std::string name = quote(words.front());
    if (refusal == E2BIG) {
        return "the attributes are too long for the environment of " + name;
    }
    if (refusal != 0) {
        throw Error{refusal == EAGAIN || refusal == ENOMEM ? ErrorCode::io
                                                           : ErrorCode::invalid_argument,
                    "cannot run " + name + ": " + std::generic_category().message(refusal)};
    }
    const siginfo_t end = finish(child, kill);
    if (end.si_code == CLD_EXITED && end.si_status == 0) {
        return std::nullopt;
    }
    return name + (end.si_code == CLD_EXITED ? " exited with " : " was killed by signal ") +
           std::to_string(end.si_status);
}

} // namespace feedlog::tools
