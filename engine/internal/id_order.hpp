#pragma once

#include <feedlog/id.hpp>
#include <feedlog/units.hpp>

#include <algorithm>
#include <cstdint>

// Arithmetic on ids and times. Results saturate at the lowest and the highest id, and never wrap.

namespace feedlog {

inline constexpr Id greatest_id{UINT64_MAX, UINT64_MAX};

constexpr Id successor(Id id) {
    if (id.seq < UINT64_MAX) {
        return {id.ms, id.seq + 1};
    }
    return id == greatest_id ? id : Id{id.ms + 1, 0};
}

constexpr Id predecessor(Id id) {
    if (id.seq > 0) {
        return {id.ms, id.seq - 1};
    }
    return id == Id{} ? id : Id{id.ms - 1, UINT64_MAX};
}

/// A time as the `ms` of an id. Times before 1970 give 0.
constexpr std::uint64_t to_ms(Time time) {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(time.time_since_epoch().count(), 0));
}

constexpr Time to_time(std::uint64_t ms) {
    return Time{Duration{static_cast<std::int64_t>(std::min<std::uint64_t>(ms, INT64_MAX))}};
}

/// Clocks that differ by no more than this count as the same.
inline constexpr std::uint64_t clock_tolerance_ms = 1000;

constexpr bool is_ahead(std::uint64_t ms, Time now) {
    return ms > to_ms(now) + clock_tolerance_ms;
}

/// Whether a wait from `start_ms` to `end_ms` is over because the clock has since stepped back by
/// more than its length. So no wait has more than twice its length left.
constexpr bool is_cut_short(std::uint64_t start_ms, std::uint64_t end_ms, Time now) {
    return is_ahead(start_ms, now) && start_ms - to_ms(now) > end_ms - start_ms;
}

// While a file has ids that are ahead of the clock, the `seq` of a new id is the time in
// microseconds, plus `seq_per_step_back` for each time that the clock has stepped back since.
inline constexpr std::uint64_t least_timed_seq = 1'000'000'000'000'000;
inline constexpr std::uint64_t seq_per_step_back = 10 * least_timed_seq;

constexpr std::uint64_t ms_in_seq(std::uint64_t seq) {
    return seq % seq_per_step_back / 1000;
}

/// Whether the id was minted ahead of the clock, so that its `seq` tells when. A clock that was
/// never set, and says 1970, counts up from `least_timed_seq`. So the values just above that, up to
/// the year 2004, are not taken for times.
constexpr bool has_time_in_seq(Id id) {
    return id.seq % seq_per_step_back > least_timed_seq + least_timed_seq / 10 &&
           ms_in_seq(id.seq) + clock_tolerance_ms < id.ms;
}

/// The position between the ids whose `ms` is before `time` and the others.
constexpr Id just_before(Time time) {
    return predecessor({to_ms(time), 0});
}

} // namespace feedlog
