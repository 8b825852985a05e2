#pragma once

#include "maintenance/feed_verifier.hpp"
#include "tables/group_records.hpp"

#include <set>

namespace feedlog {

/// Checks each group against its pending entries and their indexes. A salvage repairs a group so
/// that events may be delivered again but none is skipped.
class GroupVerifier {
public:
    explicit GroupVerifier(const VerifyContext& context) : context_{context} {}

    static bool covers(std::string_view key);

    /// Checks a record whose checksum holds, and returns whether to copy it unchanged. `garbage`
    /// has the numbers of removed groups. For a group's state or settings, `has_marker` says
    /// whether its feed has a marker.
    bool visit(Record record, const std::set<std::uint64_t>& garbage, bool has_marker);

    std::uint64_t highest_number() const { return numbers_.empty() ? 0 : *numbers_.rbegin(); }

private:
    struct Tally;

    bool visit_state(const GroupState& state);
    void visit_settings(Record record);
    bool has_records_of_feed(std::uint64_t feed_number) const;
    Tally tally(const GroupState& state) const;
    void repair(GroupState state, bool keep_entries) const;
    bool is_sound(const std::string& key) const;
    void each_sound(const std::string& prefix, const std::function<void(Record)>& visit) const;
    void report(const std::string& group, std::string_view problem) const;

    const VerifyContext& context_;
    std::set<std::uint64_t> numbers_; ///< Of all groups, and of orphaned pending entries.
    std::set<std::uint64_t> intact_;
};

} // namespace feedlog
