#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace feedlog::tools {

/// Writes to standard output, unbuffered. Returns false if its reader has left, and throws `io`
/// for any other failure.
bool print(std::string_view text);

/// Writes one line to standard error, with control characters escaped. Any thread may call it.
void tell(std::string_view line);

/// "1 event" or "2 events".
std::string count_of_events(std::uint64_t count);

} // namespace feedlog::tools
