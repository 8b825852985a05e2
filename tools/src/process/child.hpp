#pragma once

// What a command needs from the operating system's processes: running a child, here, and turning
// SIGINT and SIGTERM into a stop token, in stop_signals.hpp.

#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace feedlog::tools {

/// A program to run, with no shell. It shares our standard output and standard error.
struct Child {
    /// The program, which is looked up in PATH, and its arguments.
    std::vector<std::string> words{};
    std::string input{};

    /// Changes to our environment. A variable with no value is removed.
    std::map<std::string, std::optional<std::string>> variables{};

    /// Runs the program until it exits, or until `kill` is requested. Returns a description of its
    /// failure, or nothing if it exited with 0. Throws if it cannot be started, except that an
    /// environment that is too large counts as a failure of the program.
    std::optional<std::string> run(const std::stop_token& kill) const;
};

} // namespace feedlog::tools
