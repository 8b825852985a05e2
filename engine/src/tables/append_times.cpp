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
    return serves_queries(to_ms(now)) ? AppendTimes{first, last} : AppendTimes{};
}

bool AheadRun::serves_queries(std::uint64_t now_ms) const {
    return now_ms < stepped_from_ms ||
           2 * ms_in_seq(last.seq) >= ms_in_seq(first.seq) + stepped_from_ms;
}

void AheadRun::add(Id id, Id tip, Id oldest) {
    const std::uint64_t ms = ms_in_seq(id.seq);
    const bool follows = last == tip && last.ms == id.ms;
    if (follows && last.seq / seq_per_step_back == id.seq / seq_per_step_back &&
        serves_queries(ms)) {
        last = id;
        return;
    }
    // The step is taken to be from the earliest later time that the feed knows of.
    stepped_from_ms = id.ms;
    for (const std::uint64_t known : {oldest.ms, ms_in_seq(last.seq)}) {
        if (known > ms + clock_tolerance_ms) {
            stepped_from_ms = std::min(stepped_from_ms, known);
        }
    }
    first = last = id;
}

} // namespace feedlog
