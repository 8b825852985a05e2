#pragma once

#include "maintenance/feed_verifier.hpp"

#include <map>
#include <optional>

namespace feedlog {

/// Checks scheduled requests against their labels and their feeds' markers. The requests decide:
/// all the rest can be made anew from them, and is in a salvage.
class ScheduleVerifier {
public:
    explicit ScheduleVerifier(const VerifyContext& context) : context_{context} {}

    /// Takes a label or a request whose checksum holds, and says whether it belongs in the copy.
    bool visit(Record record);

    /// Takes an entry among the due feeds whose checksum holds.
    void visit_due(Record entry) const;

    /// Makes a marker fit its feed's requests. One that was `adopted` is known not to.
    void finish_feed(TipMarker& marker, bool adopted);

    /// The number of a feed that has requests and was not finished.
    std::optional<std::uint64_t> unfinished_feed() const;

private:
    struct Tally {
        std::uint64_t events = 0;
        std::optional<Slot> first_slot;
    };

    bool has_request(Record label) const;
    void take_request(Record record);

    const VerifyContext& context_;
    std::map<std::uint64_t, Tally> tallies_; ///< By feed number.
};

} // namespace feedlog
