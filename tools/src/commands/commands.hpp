#pragma once

#include "flags/command.hpp"

namespace feedlog::tools {

Command append_command();
Command dump_command();
Command serve_command();

} // namespace feedlog::tools
