#pragma once

#include "maintenance/feed_verifier.hpp"
#include "tables/group_records.hpp"

#include <set>

namespace feedlog {

/// Checks each group against its flights and their indexes. A salvage mends a group so that events
/// are repeated and none is skipped.
class GroupVerifier {
public:
    explicit GroupVerifier(const VerifyContext& context) : context_{context} {}

    static bool covers(std::string_view key);

    /// Takes a record whose checksum holds, and says whether it belongs in the copy as it is.
    /// `garbage` has the numbers of removed groups, and `has_marker` is for a group's own records.
    bool visit(Record record, const std::set<std::uint64_t>& garbage, bool has_marker);

    std::uint64_t highest_number() const { return numbers_.empty() ? 0 : *numbers_.rbegin(); }

private:
    struct Tally;

    bool visit_state(const GroupState& state);
    void visit_terms(Record record);
    bool has_records_of_feed(std::uint64_t feed_number) const;
    Tally tally(const GroupState& state) const;
    void mend(GroupState state, bool keep_flights) const;
    bool is_sound(const std::string& key) const;
    void each_sound(const std::string& prefix, const std::function<void(Record)>& visit) const;
    void report(const std::string& group, std::string_view problem) const;

    const VerifyContext& context_;
    std::set<std::uint64_t> numbers_; ///< Of all groups, and of flights that have none.
    std::set<std::uint64_t> intact_;
};

} // namespace feedlog
