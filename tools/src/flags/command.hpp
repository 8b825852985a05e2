#pragma once

#include <functional>
#include <string>
#include <vector>

namespace feedlog::tools {

/// Parses and keeps the values, at least one, that one source gives for a parameter. It throws
/// `Error` for a bad one. A later call replaces what an earlier one kept.
using Reader = std::function<void(const std::vector<std::string>& values)>;

enum class Occurs { at_most_once, once, repeatedly };

/// A flag such as `--limit`, or an operand such as `FILE`.
struct Parameter {
    std::string name;
    std::string value_name; ///< Such as `SIZE`. An operand has none, and nor has a switch.
    std::string help;
    Reader read;
    Occurs occurs = Occurs::at_most_once;
    std::string group = "Options"; ///< The heading above a flag in the help.

    bool is_flag() const { return name.starts_with("--"); }
};

inline std::vector<Parameter> operator+(std::vector<Parameter> left,
                                        const std::vector<Parameter>& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

/// A command declares itself as plain data, so that its file does not include the flag parser.
struct Command {
    std::string name; ///< Of two words, the first is a command that has no `run`.
    std::string summary;
    std::string example;
    std::vector<Parameter> parameters{};

    /// Whether each flag is also a `FEEDLOG_*` variable and a key in the file of `--config`.
    bool configurable = false;

    /// If set, a command line must follow `--`, and this takes its words as they are.
    Reader read_command{};

    /// Runs once the parameters are read. It fails by throwing.
    std::function<void()> run{};
};

} // namespace feedlog::tools
