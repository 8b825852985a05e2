#pragma once

#include "store/open_log.hpp"

namespace feedlog {

/// The first half of an erasure by id: it removes the events, lists them for mirrors, and requests
/// a scrub. Returns how many the feed held.
std::uint64_t erase_ids(const OpenLog& log, const std::string& feed, std::vector<Id> ids,
                        const Control& control, bool dry_run = false);

} // namespace feedlog
