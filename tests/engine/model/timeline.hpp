#pragma once

// The model's account of ids and times after a wrong clock, as docs/clocks.md gives it.

#include <feedlog/feedlog.hpp>

#include <algorithm>

namespace feedlog::model {

inline std::uint64_t ms_of(Time time) {
    return static_cast<std::uint64_t>(time.time_since_epoch().count());
}

inline bool is_ahead(Id id, Time now) {
    return id.ms > ms_of(now) + 1000;
}

inline constexpr std::uint64_t step_back = 10'000'000'000'000'000;

/// The time that an id's `seq` holds, or 0.
inline std::uint64_t carried_ms(Id id) {
    return id.seq < step_back / 10 ? 0 : id.seq % step_back / 1000;
}

/// The append times of one feed.
class Timeline {
public:
    /// `seen` are times that the feed has seen on the clock.
    void add(Id id, Id tip, std::vector<std::uint64_t> seen) {
        const std::uint64_t ms = carried_ms(id);
        if (ms == 0 || ms + 1000 >= id.ms) {
            return;
        }
        if (runs_.empty() || runs_.back().ids.back() != tip || tip.ms != id.ms ||
            tip.seq / step_back != id.seq / step_back || !runs_.back().counts(ms, true)) {
            std::erase_if(runs_, [&](const Run& run) { return !run.counts(ms, false); });
            Run& run = runs_.emplace_back(Run{.stepped_from = id.ms});
            seen.push_back(carried_ms(tip) != 0 && carried_ms(tip) + 1000 < tip.ms ? carried_ms(tip)
                                                                                   : tip.ms);
            for (const std::uint64_t known : seen) {
                run.stepped_from = std::min(run.stepped_from, known > ms + 1000 ? known : id.ms);
            }
        }
        runs_.back().ids.push_back(id);
        if (runs_.size() > 16) {
            forget_one();
        }
    }

    /// Whether a step back from `latest` has made a run count again. Upkeep, which was planned
    /// without it, may then be late.
    bool is_revived(Time now, Time latest) const {
        return std::ranges::any_of(runs_, [&](const Run& run) {
            return run.counts(ms_of(now), true) && !run.counts(ms_of(latest), true);
        });
    }

    std::uint64_t appended_ms(Id id, Time now, bool for_removal) const {
        std::uint64_t ms = id.ms;
        for (const Run& run : runs_) {
            if (id <= run.ids.back() && run.counts(ms_of(now), for_removal)) {
                ms = std::min(ms, carried_ms(std::max(id, run.ids.front())));
            }
        }
        return ms;
    }

private:
    struct Run {
        std::vector<Id> ids{};
        std::uint64_t stepped_from = 0;

        bool counts(std::uint64_t now, bool for_removal) const {
            const std::uint64_t halfway = (carried_ms(ids.front()) + stepped_from + 1) / 2;
            return now < stepped_from || (!for_removal && carried_ms(ids.back()) >= halfway);
        }
    };

    void forget_one() {
        std::vector<std::uint64_t> errors;
        for (std::size_t index = 0; index + 1 < runs_.size(); ++index) {
            const Id first = runs_[index].ids.front();
            const std::uint64_t next = carried_ms(runs_[index + 1].ids.front());
            errors.push_back(std::clamp(next, carried_ms(first), first.ms) - carried_ms(first));
        }
        runs_.erase(runs_.begin() + (std::ranges::min_element(errors) - errors.begin()));
    }

    std::vector<Run> runs_;
};

} // namespace feedlog::model
