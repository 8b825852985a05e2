#pragma once

namespace feedlog::tools {

/// Reading a mapped file raises `SIGBUS` if the disk refuses a block, or if the file was cut while
/// open. This has the program then print a message that points to `feedlog verify`, and exit
/// with 1.
void report_crashes();

} // namespace feedlog::tools
