#pragma once

#include "flags/command.hpp"

#include <string>
#include <vector>

namespace feedlog::tools {

/// A parameter's values as given on the command line, in a variable or in the config file.
struct Assignment {
    std::string name;   ///< The parameter's name, such as `--listen`.
    std::string origin; ///< Where it was given, for messages.
    std::vector<std::string> values;
};

using Assignments = std::vector<Assignment>;

/// The keys of a TOML file.
Assignments read_config_file(const std::string& path);

/// Reads the parameters from the command line's assignments and, if the command is configurable,
/// first from the config file and the environment. A bad value or an unknown key throws, and
/// an unknown variable is a warning.
void assign(const Command& command, const Assignments& command_line);

} // namespace feedlog::tools
