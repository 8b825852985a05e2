#include "support/process.hpp"

#include "support/scratch.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>
#include <utility>

namespace feedlog::test {

namespace {

std::array<int, 2> make_pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
        throw std::system_error{errno, std::generic_category(), "pipe"};
    }
    return ends;
}

void close_once(int& descriptor) {
    if (descriptor >= 0) {
        ::close(std::exchange(descriptor, -1));
    }
}

bool read_more(int descriptor, std::string& into) {
    std::array<char, 65536> buffer{};
    const ssize_t size = ::read(descriptor, buffer.data(), buffer.size());
    if (size > 0) {
        into.append(buffer.data(), static_cast<std::size_t>(size));
    }
    return size > 0;
}

} // namespace

// A connection that the listening side closes first lingers, and so keeps the port from being
// handed out, while a server that sets SO_REUSEADDR can still bind it.
std::uint16_t free_port() {
    const int listener = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int client = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const int on = 1;
    const bool connected = ::setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                           ::bind(listener, generic, size) == 0 && ::listen(listener, 1) == 0 &&
                           ::getsockname(listener, generic, &size) == 0 &&
                           ::connect(client, generic, size) == 0;
    if (!connected) {
        throw std::system_error{errno, std::generic_category(), "finding a free port"};
    }
    ::close(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    ::close(client);
    ::close(listener);
    return ntohs(address.sin_port);
}

struct Process::State {
    Scratch scratch;
    pid_t pid = 0;
    int in = -1;
    int out = -1;
    std::string unread;
};

Process::Process(const std::vector<std::string>& arguments) : state_{std::make_unique<State>()} {
    // A child that exits without reading its input must not end the tests.
    std::signal(SIGPIPE, SIG_IGN);
    posix_spawnattr_t attributes;
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGPIPE);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    const auto in = make_pipe();
    const auto out = make_pipe();
    const std::string err = state_->scratch / "stderr";
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT,
                                     0600);

    std::vector<char*> pointers;
    pointers.reserve(arguments.size() + 1);
    for (const auto& argument : arguments) {
        pointers.push_back(const_cast<char*>(argument.c_str()));
    }
    pointers.push_back(nullptr);
    const int error =
        ::posix_spawnp(&state_->pid, pointers[0], &actions, &attributes, pointers.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    ::close(in[0]);
    ::close(out[1]);
    state_->in = in[1];
    state_->out = out[0];
    if (error != 0) {
        throw std::system_error{error, std::generic_category(), arguments[0]};
    }
}

Process::~Process() {
    if (state_->pid != 0) {
        signal(SIGKILL);
        ::waitpid(state_->pid, nullptr, 0);
    }
    close_once(state_->in);
    close_once(state_->out);
}

std::string Process::errors() const {
    return read_file(state_->scratch / "stderr");
}

pid_t Process::pid() const {
    return state_->pid;
}

int Process::unread_input() const {
    int count = 0;
    return ::ioctl(state_->in, FIONREAD, &count) == 0 ? count : -1;
}

void Process::write(std::string_view input) {
    while (!input.empty()) {
        const ssize_t size = ::write(state_->in, input.data(), input.size());
        if (size < 0) {
            return;
        }
        input.remove_prefix(static_cast<std::size_t>(size));
    }
}

std::string Process::read_line() {
    std::string& unread = state_->unread;
    while (unread.find('\n') == std::string::npos) {
        if (!read_more(state_->out, unread)) {
            throw std::runtime_error{"the output ended: " + finish().err};
        }
    }
    std::string line = unread.substr(0, unread.find('\n'));
    unread.erase(0, line.size() + 1);
    return line;
}

void Process::close_output() {
    close_once(state_->out);
}

void Process::signal(int number) const {
    if (state_->pid != 0) {
        ::kill(state_->pid, number);
    }
}

void Process::freeze() const {
    signal(SIGSTOP);
    if (siginfo_t info{};
        ::waitid(P_PID, static_cast<id_t>(pid()), &info, WSTOPPED | WEXITED | WNOWAIT) != 0) {
        throw std::system_error{errno, std::generic_category(), "waitid"};
    }
}

Outcome Process::finish(std::string_view input) {
    const std::jthread writer{[&] {
        write(input);
        close_once(state_->in);
    }};
    while (read_more(state_->out, state_->unread)) {
    }
    int status = 0;
    ::waitpid(std::exchange(state_->pid, 0), &status, 0);
    return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
            .out = std::move(state_->unread),
            .err = read_file(state_->scratch / "stderr")};
}

bool is_asleep(pid_t thread) {
    return read_file("/proc/self/task/" + std::to_string(thread) + "/stat").find(") S ") !=
           std::string::npos;
}

} // namespace feedlog::test
