#pragma once

#include "maintenance/feed_verifier.hpp"

#include <map>
#include <optional>

namespace feedlog {

/// Checks scheduled requests against their index entries and their feeds' markers. The requests are
/// the source of truth, from which a salvage rebuilds the rest.
class ScheduleVerifier {
public:
    explicit ScheduleVerifier(const VerifyContext& context) : context_{context} {}

    /// Checks an index entry or a request whose checksum holds, and returns whether to copy it.
    bool visit(Record record);

    /// Checks an entry in the table of due feeds whose checksum holds.
    void visit_due(Record entry) const;

    /// Corrects a marker to match its feed's requests. A mismatch is reported unless the marker was
    /// `adopted`, which means rebuilt for a feed that had lost it.
    void finish_feed(TipMarker& marker, bool adopted);

    /// The number of a feed that has requests and was not finished.
    std::optional<std::uint64_t> unfinished_feed() const;

private:
    struct Tally {
        std::uint64_t events = 0;
        std::optional<Slot> first_slot;
    };

    bool has_request(Record index_entry) const;
    void take_request(Record record);

    const VerifyContext& context_;
    std::map<std::uint64_t, Tally> tallies_; ///< By feed number.
};

} // namespace feedlog
