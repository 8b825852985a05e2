#pragma once

// LMDB trusts its own pages, so a damaged file can crash the process that reads it.

#include <string>

namespace feedlog::tools {

/// From now on a crash prints a message that points to `feedlog verify`, and exits 1.
void report_crashes();

/// Forks, and returns in the child alone. The parent exits as the child does, or, if a signal ends
/// the child, throws `damaged` with the name of `file`. No other thread may be running.
void continue_in_child(const std::string& file);

} // namespace feedlog::tools
