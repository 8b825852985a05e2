#pragma once

// The client loops: `Consumer`, `Publisher`, `Worker` and `RangeReader`. They work through the
// `Readable`, `Appendable`, `CursorStore` and `Claimable` interfaces, and so with local and remote
// feeds alike.
//
// A consumer or a worker runs its handler on the caller's thread, with a helper thread to renew a
// lease. A publisher sends from a thread of its own. None of them holds a mutex while it calls a
// handler or a callback.

#include <feedlog/backoff.hpp>

namespace feedlog {

/// Whether a loop that runs until it is stopped pauses after this failure and tries again.
inline bool is_retried(const Error& failure) {
    return may_pass(failure) || failure.code() == ErrorCode::not_found ||
           failure.code() == ErrorCode::no_space || failure.code() == ErrorCode::busy;
}

} // namespace feedlog
