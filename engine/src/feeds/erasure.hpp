#pragma once

#include "store/open_log.hpp"

namespace feedlog {

/// Which of an erasure's ids are listed for mirrors.
enum class Listing {
    once_held, ///< Those that the feed holds or may have lost. Others are the caller's mistake.
    every_id,  ///< For a mirror, which passes on the list of its source.
};

/// The first half of an erasure by id: it removes the events, lists them for mirrors, and requests
/// a scrub. Returns how many the feed held. With `skipped`, damage does not stop it.
std::uint64_t erase_ids(const OpenLog& log, const std::string& feed, std::vector<Id> ids,
                        Listing listing, const Control& control, bool dry_run = false,
                        std::vector<DamagedRange>* skipped = nullptr);

} // namespace feedlog
