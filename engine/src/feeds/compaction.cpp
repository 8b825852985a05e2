#include "feeds/compaction.hpp"

#include "base/json_lookup.hpp"
#include "feeds/event_remover.hpp"
#include "internal/id_order.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <memory_resource>

namespace feedlog {

namespace {

/// The id of each subject's newest event.
class NewestBySubject {
public:
    void set(std::string_view subject, Id id) {
        if (const auto entry = ids_.find(subject); entry != ids_.end()) {
            entry->second = id;
            return;
        }
        auto* const copy = static_cast<char*>(subjects_.allocate(subject.size(), 1));
        ids_.emplace(std::string_view{copy, subject.copy(copy, subject.size())}, id);
    }

    bool has_newer(std::string_view subject, Id id) const {
        const auto entry = ids_.find(subject);
        return entry != ids_.end() && entry->second > id;
    }

private:
    std::pmr::monotonic_buffer_resource subjects_;
    boost::unordered_flat_map<std::string_view, Id, std::hash<std::string_view>> ids_;
};

std::optional<std::string> attribute_of(std::string_view json, std::string_view name) {
    const auto value = find_member(json, name);
    return value ? std::optional{value->to_text()} : std::nullopt;
}

/// The newest id at which a tombstone has expired.
Id tombstone_limit(const TipMarker& marker, Time now) {
    const auto age = marker.settings.tombstone_age;
    return age ? std::min(marker.ahead.for_removal(now).aged(*age, now), marker.consumed_through)
               : Id{};
}

} // namespace

// Two passes: the first finds each subject's newest event, and the second removes the older ones
// and the expired tombstones. Events are removed oldest first. So after an interruption a tombstone
// is still there if any older event of its subject is, and a deleted subject cannot come back.
std::uint64_t compact_feed(const OpenLog& log, const std::string& feed,
                           const CompactOptions& options, const Control& control, bool background) {
    const EventRemover remover{log, feed, control, options.dry_run};
    const TipMarker& start = remover.marker();
    remover.progress().expect(2 * start.count);

    // Up to `compacted_through` each subject has one event, so only later ones can replace any.
    NewestBySubject newest;
    remover.run(start.compacted_through, [&](Id id, std::string_view json) {
        if (const auto subject = attribute_of(json, "subject")) {
            newest.set(*subject, id);
        }
        return false;
    });

    const Time started_at = log.now();
    const Id expiry = tombstone_limit(start, started_at);
    std::vector<Id> expiring;
    std::optional<Id> oldest_tombstone;
    const auto test = [&](Id id, std::string_view json) {
        const auto subject = attribute_of(json, "subject");
        if (!subject || newest.has_newer(*subject, id)) {
            return subject.has_value();
        }
        if (oldest_tombstone || attribute_of(json, "method") != "DELETE") {
            return false;
        }
        if (id <= expiry) {
            expiring.push_back(id);
        } else {
            oldest_tombstone = id;
        }
        return id <= expiry;
    };
    const auto check_still_expired = [&](TipMarker& marker, std::span<const Id> ids) {
        const auto past = std::ranges::upper_bound(expiring, ids.back());
        const Id expired = past == expiring.begin() ? Id{} : *std::prev(past);
        if ((background && !marker.settings.compact) ||
            (expired >= ids.front() && expired > tombstone_limit(marker, started_at))) {
            throw Error{ErrorCode::conflict,
                        "a setting changed or a cursor moved back during compaction: run it again"};
        }
        marker.tombstones_expired_through = std::max(marker.tombstones_expired_through, expired);
    };
    const std::uint64_t removed = remover.run({}, test, check_still_expired);

    const Time now = log.now();
    remover.update([&](FeedEditor& editor) {
        TipMarker& marker = editor.marker();
        if (start.tip >= marker.compacted_through) {
            marker.compacted_through = start.tip;
            marker.oldest_tombstone = oldest_tombstone;
        }
        postpone_compaction(marker, now);
        editor.replan();
    });
    return removed;
}

} // namespace feedlog
