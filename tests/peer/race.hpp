#pragma once

#include <feedlog/log.hpp>

#include <string>

namespace feedlog::test {

/// Handles so many events of "f" as the consumer "race", and seeks or resets at every tenth.
/// Returns each save that succeeded as three words: its version, its cause and its position.
std::string race(const Log& log, std::uint64_t events);

} // namespace feedlog::test
