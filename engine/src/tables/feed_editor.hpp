#pragma once

#include "storage/space.hpp"
#include "tables/group_retention.hpp"
#include "tables/retention.hpp"
#include "tables/rewriting.hpp"
#include "tables/segment.hpp"
#include "tables/tip_marker.hpp"

#include <initializer_list>
#include <optional>
#include <span>

namespace feedlog {

/// One feed within a write transaction. It holds back the marker and the last segment, so that each
/// is written once however many appends share the commit.
class FeedEditor {
public:
    FeedEditor(Txn& transaction, TipMarker marker)
        : transaction_{transaction}, marker_{std::move(marker)}, appended_before_{marker_.appended},
          tip_before_{marker_.tip} {}

    TipMarker& marker() { return marker_; }
    const TipMarker& marker() const { return marker_; }

    /// Adds an event above the tip. Its JSON is `parts`, joined.
    void add(Id id, std::initializer_list<std::string_view> parts, SubjectHash subject, Time now);

    std::uint64_t added() const { return marker_.appended - appended_before_; }

    bool tip_has_risen() const { return marker_.tip > tip_before_; }

    /// The former tip, if `max_age` is removing every event up to it.
    std::optional<Id> all_aged_through() const { return all_aged_through_; }

    /// Moves the tip up to an id, so that readers who pass there get the gap signal.
    void lose_through(Id id, Time now);

    /// The events held back, if there are any. The stored segments end where these start.
    std::optional<Segment> held_back() const {
        return tail_ ? std::optional{tail_->view()} : std::nullopt;
    }

    /// The groups for which a removal has made an event ready.
    const WokenGroups& woken_groups() const { return woken_groups_; }

    /// Stores the events held back. Call it before reading the feed's segments.
    void flush();

    /// Takes one bounded step towards the goal, and returns false if another should follow. It
    /// repairs a damaged segment in which the goal lies.
    bool trim(const TrimGoal& goal);

    /// The range behind a bad page that has kept a trim from its goal.
    const std::optional<DamagedRange>& obstacle() const { return obstacle_; }

    /// As `rewrite_damaged`, and brings the marker and the groups in line.
    std::uint64_t repair(const DamagedRange& range);

    /// A step of `trim` for the feed's settings, after which its time in the upkeep queue is exact.
    bool apply_retention(Time now);

    /// Removes those of `ids`, which are sorted, that the feed holds. Returns how many. A trimmed
    /// id has the first segment rewritten without its trimmed events.
    std::uint64_t remove(std::span<const Id> ids, Packing packing);

    /// Has `save` take a step of retention.
    void retain_on_save(Time now) { retain_at_ = now; }

    /// Has `save` make the feed's time in the upkeep queue exact, even if that moves it later.
    void replan() { replan_ = true; }

    /// Has `save` put the feed in the upkeep queue for this time, unless it is there for an earlier
    /// one.
    void request_upkeep(Time time) { requested_ms_ = to_ms(time); }

    /// Stores everything. Returns whether upkeep is now due earlier than it was.
    bool save(Space& space);

private:
    SegmentBuilder open_tail(std::size_t next_event_bytes);
    void advance_base(const TrimGoal& goal, std::size_t max_segments);
    bool retain(Time now);
    bool update_upkeep_entry();

    Txn& transaction_;
    TipMarker marker_;
    std::uint64_t appended_before_;
    Id tip_before_;
    std::optional<Id> all_aged_through_;
    Time
        retained_at_; ///< If it stays unknown, upkeep may be planned too early, and never too late.
    std::optional<SegmentBuilder> tail_;
    std::size_t segments_written_ = 0;
    std::optional<Time> retain_at_;
    std::optional<std::uint64_t> requested_ms_;
    bool replan_ = false;
    std::optional<DamagedRange> obstacle_;
    bool expiry_is_stuck_ = false; ///< Keys or producers that are due lie below a bad page.
    WokenGroups woken_groups_;
};

} // namespace feedlog
