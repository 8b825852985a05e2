#pragma once

// This check reads all pages and records of a file, and lists those that are damaged. Unlike the
// verifier, it gets past bad pages, and holds a snapshot for only a megabyte at a time. So it
// cannot compare records with each other.

#include "store/open_log.hpp"

#include <feedlog/files.hpp>

namespace feedlog {

/// `after_slice` gets the bytes of each slice, and may wait or throw.
Verdict check_file(Environment& environment, const std::function<void(std::uint64_t)>& after_slice);

/// Makes this the log's known damage, in the file too if that can be written.
void publish_damage(const OpenLog& log, const std::vector<Damage>& found);

/// The thread of `OpenOptions::background_check`.
void keep_checking(const OpenLog& log, const std::stop_token& stop);

} // namespace feedlog
