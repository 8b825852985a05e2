#pragma once

#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace feedlog::tools {

/// A program to run, with no shell. It shares our standard output and standard error.
struct Child {
    std::vector<std::string> words{}; ///< The first is looked up on the path.
    std::string input{};

    /// Changes to our environment. A variable with no value is removed.
    std::map<std::string, std::optional<std::string>> variables{};

    /// Runs it to its end, or until `kill`. Returns how it failed, or nothing if it exited with 0.
    /// Throws if it cannot be started, unless that is for the size of its variables.
    std::optional<std::string> run(const std::stop_token& kill) const;
};

} // namespace feedlog::tools
