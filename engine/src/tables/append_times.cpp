#include "tables/append_times.hpp"

namespace feedlog {

std::uint64_t AppendTimes::ms_of(Id id) const {
    return id <= last_ ? std::min(id.ms, ms_in_seq(std::max(id, first_).seq)) : id.ms;
}

Id AppendTimes::before(Time time) const {
    const std::uint64_t ms = to_ms(time);
    if (ms <= ms_in_seq(first_.seq)) {
        return just_before(time);
    }
    if (ms > ms_in_seq(last_.seq)) {
        return std::max(just_before(time), last_);
    }
    return {first_.ms, first_.seq - first_.seq % seq_per_step_back + ms * 1000 - 1};
}

AppendTimes AheadRun::for_removal(Time now) const {
    return to_ms(now) < stepped_from_ms ? AppendTimes{first, last} : AppendTimes{};
}

AppendTimes AheadRun::for_queries(Time now) const {
    const bool is_halfway = 2 * ms_in_seq(last.seq) >= ms_in_seq(first.seq) + stepped_from_ms;
    return is_halfway ? AppendTimes{first, last} : for_removal(now);
}

void AheadRun::add(Id id, Id tip, std::initializer_list<std::uint64_t> seen_ms) {
    const std::uint64_t ms = ms_in_seq(id.seq);
    if (last == tip && last.ms == id.ms && ms < stepped_from_ms &&
        last.seq / seq_per_step_back == id.seq / seq_per_step_back) {
        last = id;
        return;
    }
    // The step is taken to be from the earliest later time that the feed has seen.
    stepped_from_ms = id.ms;
    for (const std::uint64_t seen : seen_ms) {
        if (seen > ms + clock_tolerance_ms) {
            stepped_from_ms = std::min(stepped_from_ms, seen);
        }
    }
    first = last = id;
}

} // namespace feedlog
