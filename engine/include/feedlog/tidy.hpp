#pragma once

#include <feedlog/log.hpp>
#include <feedlog/progress.hpp>

#include <cstdint>
#include <optional>
#include <string>

namespace feedlog {

struct TidyOptions {
    std::optional<std::string> feed{}; ///< Only this feed, and otherwise every one.
    bool by_subject = false;           ///< Compact by subject, whatever the settings say.

    /// Only count. An event that both retention and compaction would remove then counts twice.
    bool dry_run = false;
};

/// How many events were removed, by cause.
struct Tidied {
    std::uint64_t trimmed = 0;
    std::uint64_t compacted = 0;
};

/// Applies retention, and compaction by subject and compression where the settings ask for them,
/// whether or not upkeep is due. It works in short commits, beside other users of the log.
Tidied tidy(const Log& log, const TidyOptions& options = {}, const Control& control = {});

} // namespace feedlog
