#pragma once

// The model's account of ids and times after a wrong clock, as docs/clocks.md gives it.

#include <feedlog/feedlog.hpp>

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
    void add(Id id, Id tip, Id oldest, Time last_append) {
        const std::uint64_t ms = carried_ms(id);
        if (ms == 0 || ms + 1000 >= id.ms) {
            return;
        }
        const Id last = run_.empty() ? Id{} : run_.back();
        if (last != tip || last.ms != id.ms || last.seq / step_back != id.seq / step_back ||
            !counts(ms, true)) {
            const auto if_later = [&](std::uint64_t known) {
                return known > ms + 1000 ? known : id.ms;
            };
            stepped_from_ = std::min({id.ms, if_later(oldest.ms), if_later(ms_of(last_append))});
            run_.clear();
        }
        run_.push_back(id);
    }

    std::uint64_t appended_ms(Id id, Time now, bool for_removal) const {
        if (run_.empty() || id > run_.back() || !counts(ms_of(now), for_removal)) {
            return id.ms;
        }
        return std::min(id.ms, carried_ms(std::max(id, run_.front())));
    }

private:
    bool counts(std::uint64_t now, bool for_removal) const {
        const std::uint64_t halfway = (carried_ms(run_.front()) + stepped_from_ + 1) / 2;
        return now < stepped_from_ || (!for_removal && carried_ms(run_.back()) >= halfway);
    }

    std::vector<Id> run_;
    std::uint64_t stepped_from_ = 0;
};

} // namespace feedlog::model
