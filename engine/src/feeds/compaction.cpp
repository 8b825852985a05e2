#include "feeds/compaction.hpp"

#include "base/json_lookup.hpp"
#include "feeds/event_remover.hpp"
#include "internal/id_order.hpp"
#include "store/indexing.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <memory_resource>

namespace feedlog {

namespace {

/// The id of the newest event for each of a bounded number of subjects.
class NewestBySubject {
public:
    /// Returns false if the subject is new and there is no room for it.
    bool set(std::string_view subject, Id id) {
        if (const auto entry = ids_.find(subject); entry != ids_.end()) {
            entry->second = id;
            return true;
        }
        if (ids_.size() == max_subjects || bytes_ >= max_bytes) {
            return false;
        }
        bytes_ += subject.size();
        auto* const copy = static_cast<char*>(subjects_.allocate(subject.size(), 1));
        ids_.emplace(std::string_view{copy, subject.copy(copy, subject.size())}, id);
        return true;
    }

    /// Notes an event above `end`. Returns whether it is the first such for a known subject.
    bool supersede(std::string_view subject, Id id, Id end) {
        const auto entry = ids_.find(subject);
        return entry != ids_.end() && std::exchange(entry->second, id) <= end;
    }

    /// The subjects with no known event above `end`.
    SubjectSet newest_through(Id end) const {
        std::vector<SubjectHash> hashes;
        for (const auto& [subject, id] : ids_) {
            if (id <= end) {
                hashes.push_back(subject_hash(digest_of(subject)));
            }
        }
        return SubjectSet{std::move(hashes)};
    }

    bool has_newer(std::string_view subject, Id id) const {
        const auto entry = ids_.find(subject);
        return entry != ids_.end() && entry->second > id;
    }

private:
    /// As many as a table of 4 MiB holds.
    static constexpr std::size_t max_subjects = 105'000;
    static constexpr std::size_t max_bytes = 2 << 20;

    std::pmr::monotonic_buffer_resource subjects_;
    boost::unordered_flat_map<std::string_view, Id, std::hash<std::string_view>> ids_;
    std::size_t bytes_ = 0;
};

/// Fills `newest` with the subjects of the events after `start`, for as far as it has room, and
/// returns that position.
Id read_window(const EventRemover& remover, Id start, NewestBySubject& newest) {
    bool has_room = true;
    while (has_room && start < remover.marker().tip) {
        std::uint64_t seen = 0;
        start = remover.scan(start, remover.marker().tip, {}, [&](Id id, std::string_view json) {
            const auto subject = subject_of(json);
            has_room = !subject || newest.set(*subject, id);
            seen += has_room ? 1U : 0U;
            return has_room;
        });
        remover.progress().advance(seen);
    }
    return start;
}

/// Finds out which subjects of the window that ends at `end` have a later event.
void look_ahead(const EventRemover& remover, Id end, NewestBySubject& newest) {
    const TipMarker& marker = remover.marker();
    // Up to `compacted_through` each subject has one event, so only later ones can replace any.
    for (Id position = std::max(end, marker.compacted_through); position < marker.tip;) {
        const SubjectSet open = newest.newest_through(end);
        if (open.empty()) {
            return;
        }
        // The set is made anew once half of it is settled, so that those events are not read.
        for (std::size_t settled = 0;
             2 * settled < open.hashes().size() && position < marker.tip;) {
            position = remover.scan(position, marker.tip, open, [&](Id id, std::string_view json) {
                const auto subject = subject_of(json);
                settled += subject && newest.supersede(*subject, id, end) ? 1U : 0U;
                return true;
            });
        }
    }
}

bool is_tombstone(std::string_view json) {
    const auto method = find_member(json, "method");
    return method && method->to_text() == "DELETE";
}

/// The newest id at which a tombstone has expired.
Id tombstone_limit(const TipMarker& marker, Time now) {
    const auto age = marker.settings.tombstone_age;
    return age ? std::min(marker.ahead.for_removal(now).aged(*age, now), marker.consumed_through)
               : Id{};
}

} // namespace

// The feed is taken in windows, each with as many subjects as fit in memory. The first pass finds
// their newest events, and the second removes the older ones and the expired tombstones. Events are
// removed oldest first. So after an interruption a tombstone is still there if any older event of
// its subject is, and a deleted subject cannot come back.
std::uint64_t compact_feed(const OpenLog& log, const std::string& feed,
                           const CompactOptions& options, const Control& control, bool background) {
    const EventRemover remover{log, feed, control, options.dry_run};
    const TipMarker& start = remover.marker();
    remover.progress().expect(2 * start.count);

    std::optional<NewestBySubject> newest;
    const Time started_at = log.now();
    const Id expiry = tombstone_limit(start, started_at);
    std::vector<Id> expiring;
    std::optional<Id> oldest_tombstone;
    const auto test = [&](Id id, std::string_view json) {
        const auto subject = subject_of(json);
        if (!subject || newest->has_newer(*subject, id)) {
            return subject.has_value();
        }
        if (oldest_tombstone || !is_tombstone(json)) {
            return false;
        }
        if (id <= expiry) {
            expiring.push_back(id);
        } else {
            oldest_tombstone = id;
        }
        return id <= expiry;
    };
    const auto check_still_expired = [&](WriteContext&, TipMarker& marker,
                                         std::span<const Id> ids) {
        const auto past = std::ranges::upper_bound(expiring, ids.back());
        const Id expired = past == expiring.begin() ? Id{} : *std::prev(past);
        if ((background && !marker.settings.compact) ||
            (expired >= ids.front() && expired > tombstone_limit(marker, started_at))) {
            throw Error{ErrorCode::conflict,
                        "a setting changed or a cursor moved back during compaction: run it again"};
        }
        marker.tombstones_expired_through = std::max(marker.tombstones_expired_through, expired);
    };
    std::uint64_t removed = 0;
    for (Id position; position < start.tip;) {
        const Id end = read_window(remover, position, newest.emplace());
        look_ahead(remover, end, *newest);
        expiring.clear();
        removed += remover.run(std::exchange(position, end), end, {}, test, check_still_expired);
    }

    const Time now = log.now();
    remover.update([&](WriteContext&, FeedEditor& editor) {
        TipMarker& marker = editor.marker();
        if (start.tip >= marker.compacted_through) {
            marker.compacted_through = start.tip;
            marker.oldest_tombstone = oldest_tombstone;
        }
        postpone_compaction(marker, now);
        editor.replan();
    });
    if (!options.dry_run) {
        finish_index(log, feed, control.stop);
    }
    return removed;
}

} // namespace feedlog
