#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::test {

struct Outcome {
    int status = 0; ///< The exit code, or 128 plus the signal.
    std::string out;
    std::string err;
};

/// A child process with pipes for its input and output. It is killed if it outlives this object.
class Process {
public:
    /// Finds `arguments[0]` on the path. Start with `env NAME=VALUE` to set a variable.
    explicit Process(const std::vector<std::string>& arguments);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    pid_t pid() const;
    void write(std::string_view input);

    /// How many of the bytes written it has yet to read.
    int unread_input() const;

    /// Waits for a line of standard output. Throws, with standard error, if the output ends first.
    std::string read_line();

    /// What it has written to standard error so far.
    std::string errors() const;

    /// Closes the pipe that the process writes to, as `| head` does.
    void close_output();

    void signal(int number) const;

    /// Returns once every thread has stopped. `SIGCONT` lets them go on.
    void freeze() const;

    /// Sends `input`, closes standard input and waits for the exit.
    Outcome finish(std::string_view input = {});

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// A port of 127.0.0.1 for a child to listen on. The system gives it to nobody else for a minute.
std::uint16_t free_port();

inline Outcome run(const std::vector<std::string>& arguments, std::string_view input = {}) {
    return Process{arguments}.finish(input);
}

/// Whether a thread of this process is blocked.
bool is_asleep(pid_t thread);

} // namespace feedlog::test
