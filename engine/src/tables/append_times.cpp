#include "tables/append_times.hpp"

namespace feedlog {

namespace {

/// Each commit to the feed writes its runs, so they are few.
constexpr std::size_t max_runs = 16;

Id before_in_run(const AheadRun& run, std::uint64_t ms) {
    if (ms <= ms_in_seq(run.first.seq)) {
        return {};
    }
    if (ms > ms_in_seq(run.last.seq)) {
        return run.last;
    }
    return {run.first.ms, run.first.seq - run.first.seq % seq_per_step_back + ms * 1000 - 1};
}

bool serves_no_query(const AheadRun& run, std::uint64_t now_ms) {
    return now_ms >= run.stepped_from_ms &&
           2 * ms_in_seq(run.last.seq) < ms_in_seq(run.first.seq) + run.stepped_from_ms;
}

AppendTimes times_without(std::vector<AheadRun> runs, const auto& is_void) {
    std::erase_if(runs, is_void);
    return AppendTimes{std::move(runs)};
}

/// Without a run, its events count as appended later than they were, which removes none early.
/// This forgets the run for which that error is least.
void forget_one(std::vector<AheadRun>& runs) {
    const auto error_ms = [&](const AheadRun& run) {
        const std::uint64_t next_ms = ms_in_seq((&run + 1)->first.seq);
        return std::clamp(next_ms, ms_in_seq(run.first.seq), run.first.ms) -
               ms_in_seq(run.first.seq);
    };
    runs.erase(std::ranges::min_element(runs.begin(), runs.end() - 1, {}, error_ms));
}

} // namespace

std::uint64_t AppendTimes::ms_of(Id id) const {
    std::uint64_t ms = id.ms;
    for (const AheadRun& run : runs_) {
        ms = id <= run.last ? std::min(ms, ms_in_seq(std::max(id, run.first).seq)) : ms;
    }
    return ms;
}

Id AppendTimes::before(Time time) const {
    Id position = just_before(time);
    for (const AheadRun& run : runs_) {
        position = std::max(position, before_in_run(run, to_ms(time)));
    }
    return position;
}

AppendTimes AheadRuns::for_removal(Time now) const {
    return times_without(runs, [&](auto& run) { return to_ms(now) >= run.stepped_from_ms; });
}

AppendTimes AheadRuns::for_queries(Time now) const {
    return times_without(runs, [&](auto& run) { return serves_no_query(run, to_ms(now)); });
}

void AheadRuns::add(Id id, Id tip, std::initializer_list<std::uint64_t> seen_ms) {
    const std::uint64_t ms = ms_in_seq(id.seq);
    if (!runs.empty() && runs.back().last == tip && tip.ms == id.ms &&
        ms < runs.back().stepped_from_ms &&
        tip.seq / seq_per_step_back == id.seq / seq_per_step_back) {
        runs.back().last = id;
        return;
    }
    std::erase_if(runs, [&](const AheadRun& run) { return serves_no_query(run, ms); });
    // The step is taken to be from the earliest later time that the feed has seen.
    AheadRun& run = runs.emplace_back(AheadRun{id, id, id.ms});
    for (const std::uint64_t seen : seen_ms) {
        if (seen > ms + clock_tolerance_ms) {
            run.stepped_from_ms = std::min(run.stepped_from_ms, seen);
        }
    }
    if (runs.size() > max_runs) {
        forget_one(runs);
    }
}

void AheadRuns::cut(Id tip) {
    std::erase_if(runs, [&](const AheadRun& run) { return run.first > tip; });
    if (!runs.empty()) {
        runs.back().last = std::min(runs.back().last, tip);
    }
}

} // namespace feedlog
