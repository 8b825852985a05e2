#pragma once

// The lowest layer of the engine: errors, text, units, the JSON scanner, file descriptors, forks
// and signals. Nothing in this folder knows about feeds, and only forking.hpp keeps process-wide
// state.
//
// A failure is thrown as an `Error`. This header has the common ways to throw one and to ignore
// one.

#include <feedlog/error.hpp>

namespace feedlog {

/// Throws `invalid_argument` unless a caller's argument meets the condition.
inline void require(bool condition, std::string_view message) {
    if (!condition) {
        throw Error{ErrorCode::invalid_argument, std::string{message}};
    }
}

/// Runs best-effort work. Each caller says why its failure does no harm.
template <class Exception>
void ignore_failure(const auto& work) try {
    work();
} catch (const Exception&) {
    return;
}

} // namespace feedlog
