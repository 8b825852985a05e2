#pragma once

// LMDB trusts its own pages, so a damaged file can crash the process that reads it.

#include <string>

namespace feedlog::tools {

/// Installs signal handlers, so that a crash prints a message that points to `feedlog verify` and
/// exits with 1.
void report_crashes();

/// Forks, and returns only in the child. The parent exits with the child's status, or throws
/// `damaged`, naming `file`, if the child crashes. No other thread may be running.
void continue_in_child(const std::string& file);

} // namespace feedlog::tools
