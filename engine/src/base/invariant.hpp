#pragma once

// FEEDLOG_ASSERT states what the code itself guarantees. A test build ends the program when one is
// false. Other builds compile the condition and do not evaluate it. What a damaged file or a
// caller can make false is no invariant: throw an `Error` for that.

#include <cstdio>
#include <cstdlib>
#include <source_location>

namespace feedlog {

#ifdef FEEDLOG_CHECK_INVARIANTS
constexpr bool checks_invariants = true;
#else
constexpr bool checks_invariants = false;
#endif

[[noreturn]] inline void
invariant_failed(const char* condition,
                 const std::source_location& place = std::source_location::current()) {
    static_cast<void>(std::fprintf(stderr, "%s:%u: invariant failed: %s\n", place.file_name(),
                                   place.line(), condition));
    std::abort();
}

} // namespace feedlog

#define FEEDLOG_ASSERT(condition)                                                                  \
    (!feedlog::checks_invariants || (condition) ? void() : feedlog::invariant_failed(#condition))
