#pragma once

// A command declares its flags and operands as plain data, and command_line.cpp hands that to
// CLI11, which is slow to compile. Each parameter has a function that parses its values into a
// variable of the command. That variable must outlive the parameter and must not move. All parsing
// happens on the main thread, before the command runs.

#include <functional>
#include <string>
#include <vector>

namespace feedlog::tools {

/// Parses and stores a parameter's values, at least one, from the command line, the environment or
/// the config file. It throws `Error` for a bad value. A later call replaces the stored values.
using ValueReader = std::function<void(const std::vector<std::string>& values)>;

enum class Occurs { at_most_once, once, repeatedly };

/// A flag such as `--limit`, or an operand such as `FILE`.
struct Parameter {
    std::string name;
    std::string value_name; ///< Such as `SIZE`. Empty for an operand or a switch.
    std::string help;
    ValueReader read;
    Occurs occurs = Occurs::at_most_once;
    std::string group = "Options"; ///< The heading above a flag in the help.

    bool is_flag() const { return name.starts_with("--"); }
};

inline std::vector<Parameter> operator+(std::vector<Parameter> left,
                                        const std::vector<Parameter>& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

/// Lists the parameters under this heading in the help.
inline std::vector<Parameter> in_group(const std::string& group,
                                       std::vector<Parameter> parameters) {
    for (Parameter& parameter : parameters) {
        parameter.group = group;
    }
    return parameters;
}

struct Command {
    std::string name; ///< Such as "dump", or "cursor list", whose parent "cursor" has no `run`.
    std::string summary;
    std::string example;
    std::vector<Parameter> parameters{};

    /// Whether each flag is also a `FEEDLOG_*` variable and a key in the file of `--config`.
    bool configurable = false;

    /// If set, a command line must follow `--`, and this takes its words as they are.
    ValueReader read_command{};

    /// Runs once the parameters are read. It fails by throwing.
    std::function<void()> run{};
};

} // namespace feedlog::tools
