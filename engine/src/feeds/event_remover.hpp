#pragma once

// The operations on a feed and its cursors, behind `Feed`, `Cursors` and `Log::commit`. They keep
// no state between calls, so any thread may call them. A read uses a snapshot, and a change is a
// function that `OpenLog::write` may run more than once and on another thread.
//
// Long operations, such as trims, erasures and compaction, use many short transactions so that
// appends can go on. No view of the memory map is kept from one transaction to the next.

#include "base/progress_reporter.hpp"
#include "store/open_log.hpp"

#include <functional>
#include <span>
#include <string_view>

namespace feedlog {

/// Removes chosen events from among those that a feed has at construction, oldest first. It selects
/// them in read transactions and removes them in short commits. If the feed is dropped meanwhile,
/// it throws `not_found`, even if a new feed has the name.
class EventRemover {
public:
    /// `json` is valid only during the call.
    using Test = std::function<bool(Id id, std::string_view json)>;

    /// Runs in each commit that removes events, with their ids.
    using Hook =
        std::function<void(WriteContext& write, TipMarker& marker, std::span<const Id> ids)>;

    EventRemover(const OpenLog& log, const std::string& feed, Control control, bool dry_run);

    /// From now on, it passes over damaged ranges and adds them to this list.
    void skip_damage(std::vector<DamagedRange>& skipped) { skipped_ = &skipped; }

    /// The feed as it was at the start.
    const TipMarker& marker() const { return marker_; }
    const ProgressReporter& progress() const { return progress_; }

    /// Shows `visit` the events of a few segments in `(position, through]`, until it returns false.
    /// It may leave out those of other subjects than these. Returns the position that it reached.
    Id scan(Id position, Id through, const SubjectSet& subjects, const Test& visit) const;

    /// Tests all such events and removes those that are chosen. Returns how many.
    std::uint64_t run(Id position, Id through, const SubjectSet& subjects, const Test& test,
                      const Hook& hook = {}) const;

    /// Removes those of `ids`, which are sorted, that the feed holds. Returns how many.
    std::uint64_t remove_ids(std::span<const Id> ids, const Hook& hook) const;

    /// Rewrites the first segment if it still holds trimmed events.
    void remove_trimmed() const;

    /// Commits a change to the feed's marker, unless this is a dry run.
    void update(const std::function<void(WriteContext&, FeedEditor&)>& change) const;

private:
    /// Throws the damage unless it is to be skipped.
    void skip(const DamagedRange& damage) const;

    std::uint64_t remove(std::span<const Id> ids, const Hook& hook,
                         Packing packing = Packing::merged) const;

    const OpenLog& log_;
    const TipMarker marker_;
    const ProgressReporter progress_;
    const bool dry_run_;
    std::vector<DamagedRange>* skipped_ = nullptr;
};

} // namespace feedlog
