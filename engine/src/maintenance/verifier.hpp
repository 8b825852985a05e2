#pragma once

#include "base/progress_reporter.hpp"
#include "storage/new_file.hpp"
#include "storage/txn.hpp"

#include <feedlog/files.hpp>

namespace feedlog {

struct VerifyOptions {
    /// Gets what is sound, tightly packed, and a record of each range of events that is not.
    NewFile* copy = nullptr;

    /// Throw at the first damage, rather than list it.
    bool strict = false;

    /// A copy that runs beside its original would send the same events again, so by default its
    /// subscriptions are stopped.
    bool keeps_subscriptions_running = false;

    /// Whether the original may go on after the copy is made, so that restoring it discards events.
    bool is_backup = false;
};

/// Walks every record of a snapshot, and checks its checksum and how it fits the others.
Verdict verify_records(const Txn& transaction, const VerifyOptions& options,
                       const Control& control);

} // namespace feedlog
