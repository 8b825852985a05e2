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

/// Whether an imported id is too far ahead of the clock to be accepted.
constexpr bool is_too_far_ahead(Id id, Time now) {
    return id.ms > to_ms(now + std::chrono::minutes{5});
}

/// The position between the events appended before `time` and those appended from then on.
constexpr Id just_before(Time time) {
    return predecessor({to_ms(time), 0});
}

/// The newest id that has this age or more.
constexpr Id last_id_aged(Duration age, Time now) {
    return now.time_since_epoch() >= age ? Id{to_ms(now - age), UINT64_MAX} : Id{};
}

} // namespace feedlog
