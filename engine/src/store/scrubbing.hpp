#pragma once

// Scrubbing takes the bytes of erased events out of the file, while other processes work on it.
//
// Removing a record leaves its bytes in freed pages, in the gaps of pages that are still in use, in
// the journal's rings, and in the page buffers of each process that has written them. A scrub:
//
// 1. Makes a checkpoint that notes its own number. Each process drops its buffers before it writes
//    again, so no page that is written from then on has such bytes.
// 2. Waits for older readers, since a process that has one cannot drop its buffers.
// 3. Zeroes the gaps of all pages in use, and what earlier generations have left in both rings.
// 4. Makes another checkpoint and waits again, so that all other pages are out of reach.
// 5. Punches holes in the free pages, and syncs.
//
// Each step holds the write lock for a few milliseconds at a time. The file's `ScrubRecord` keeps
// the request until the end, so upkeep starts over after a crash.

#include "store/open_log.hpp"

namespace feedlog {

/// How long a call waits for older readers.
inline constexpr std::chrono::seconds usual_scrub_patience{10};

/// Does all that has been requested. Returns false if a reader has outlasted `patience`. If the
/// tree has bad pages, it does all that can be done, and then throws `damaged`.
[[nodiscard]] bool scrub(const OpenLog& log, Duration patience, const std::stop_token& stop = {});

/// Steps 4 and 5 alone. Returns false if a reader has kept some pages for longer than `patience`.
[[nodiscard]] bool release_free_pages(const OpenLog& log, Duration patience,
                                      const std::stop_token& stop);

} // namespace feedlog
