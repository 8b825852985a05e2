#pragma once

// When a feed's events were appended.
//
// Normally that is the `ms` of their ids. But ids must rise, so after the clock has stepped back a
// feed's new ids keep the `ms` of its tip, and carry the time in their `seq`. Such ids form a
// *run*. Events before a run were appended no later than its first, whatever their ids say.
//
// Nothing in the file tells whether the clock was wrong before the step or after it. If it was
// wrong after it, the run makes old events look far older. So a run counts only while the clock
// is still behind the time that it stepped back from. After that it decides no removal, and serves
// queries only if it covers most of the way back to that time.

#include "internal/id_order.hpp"

#include <initializer_list>
#include <vector>

namespace feedlog {

struct AheadRun {
    Id first;
    Id last;
    std::uint64_t stepped_from_ms = 0;

    bool operator==(const AheadRun&) const = default;
};

/// Maps between ids and append times, for one feed at one moment.
class AppendTimes {
public:
    explicit AppendTimes(std::vector<AheadRun> runs) : runs_{std::move(runs)} {}

    std::uint64_t ms_of(Id id) const;

    /// The position between the events appended before `time` and those appended from then on.
    Id before(Time time) const;

    /// The newest id that has this age or more.
    Id aged(Duration age, Time now) const { return before(now - age + Duration{1}); }

private:
    std::vector<AheadRun> runs_; ///< Those that count.
};

/// A feed's runs.
struct AheadRuns {
    std::vector<AheadRun> runs; ///< Oldest first.

    bool operator==(const AheadRuns&) const = default;

    AppendTimes for_removal(Time now) const;
    AppendTimes for_queries(Time now) const;

    /// Notes an id that `has_time_in_seq`. `tip` is the one before it. `seen_ms` are times that the
    /// feed has seen on the clock.
    void add(Id id, Id tip, std::initializer_list<std::uint64_t> seen_ms);

    /// Forgets the ids above `tip`.
    void cut(Id tip);
};

} // namespace feedlog
