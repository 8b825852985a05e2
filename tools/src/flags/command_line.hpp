#pragma once

#include "flags/command.hpp"

#include <vector>

namespace feedlog::tools {

/// Runs the command that the arguments name, or prints the help or the version. Bad usage throws
/// `invalid_argument`.
void run_command_line(const std::vector<Command>& commands, int argc, const char* const* argv);

/// The same for a program that has no subcommands. The command's name is the program's.
void run_sole_command(const Command& command, int argc, const char* const* argv);

} // namespace feedlog::tools
