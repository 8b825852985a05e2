#pragma once

// The commands of `feedlog`, one file each. A function here returns the command's parameters and a
// `run` function. Both refer to one struct of flags, which `run` owns through a shared pointer.
// A command runs once, on the main thread, and fails by throwing: `run_program` prints the message
// and chooses the exit code.

#include "flags/command.hpp"

#include <vector>

namespace feedlog::tools {

Command append_command();
Command backup_command();
Command compact_command();
Command configure_command();
Command consume_command();
std::vector<Command> cursor_commands();
Command drop_command();
Command dump_command();
Command erase_command();
std::vector<Command> group_commands();
Command info_command();
Command replay_command();
std::vector<Command> scheduled_commands();
Command serve_command();
std::vector<Command> subscription_commands();
std::vector<Command> token_commands();
Command trim_command();
Command verify_command();

} // namespace feedlog::tools
