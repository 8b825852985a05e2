#include "tables/write_context.hpp"

#include "internal/id_order.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/group_retention.hpp"
#include "tables/rewinds.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/text.hpp>

namespace feedlog {

namespace {

bool may_have_records(const Txn& transaction, std::string_view table) try {
    return transaction.first_in(table).has_value();
} catch (const DamagedPage&) {
    return true;
}

/// An id that no dropped feed of this name has passed, or `0-0`.
Id dropped_tip(const Txn& transaction, const std::string& name) {
    const auto tip_in = [&](const std::string& key) {
        return load<DroppedFeed>(transaction, key).value_or(DroppedFeed{}).tip;
    };
    return std::max(tip_in(keys::dropped(name)), tip_in(keys::dropped(name) + name));
}

} // namespace

WriteContext::WriteContext(Txn& transaction, Space& space, DedupCaches& dedup_caches)
    : transaction_{transaction}, space_{space}, dedup_caches_{dedup_caches},
      stored_counters_{Counters::read(transaction)}, counters_{stored_counters_} {}

std::optional<TipMarker> WriteContext::find(const std::string& name) const {
    const auto editor = editors_.find(name);
    return editor == editors_.end() ? TipMarker::find(transaction_, name) : editor->second.marker();
}

std::optional<TipMarker> WriteContext::find_flushed(const std::string& name) {
    if (const auto editor = editors_.find(name); editor != editors_.end()) {
        editor->second.flush();
    }
    return find(name);
}

std::optional<Segment> WriteContext::held_back(const std::string& name) const {
    const auto editor = editors_.find(name);
    return editor == editors_.end() ? std::nullopt : editor->second.held_back();
}

FeedEditor& WriteContext::open(const TipMarker& marker) {
    ++edits_;
    return editors_.try_emplace(marker.name, transaction_, marker).first->second;
}

FeedEditor& WriteContext::edit(const std::string& name) {
    const auto marker = find(name);
    if (!marker) {
        throw no_such_feed(name);
    }
    return open(*marker);
}

FeedEditor& WriteContext::edit_or_create(const std::string& name) {
    if (const auto marker = find(name)) {
        return open(*marker);
    }
    space_.admit(2 * (sizeof(TipMarker) + name.size()));
    TipMarker marker;
    marker.name = name;
    marker.earlier_tip = dropped_tip(transaction_, name);
    marker.number = ++counters_.serial;
    return open(marker);
}

void WriteContext::check_not_mirror(const std::string& name) {
    if (!has_mirrors_) {
        has_mirrors_ = may_have_records(transaction_, keys::mirror_table);
    }
    if (const auto subscription = *has_mirrors_ ? mirrored_by(transaction_, name) : std::nullopt) {
        throw Error{ErrorCode::conflict,
                    "the feed " + quote(name) + " is a mirror, which only the subscription " +
                        quote(*subscription) +
                        " writes to: append to its source, or remove the subscription"};
    }
}

DedupIndex& WriteContext::dedup_index(const TipMarker& marker, Time now) {
    const auto table = dedup_caches_.of(marker.number, now);
    return effects_.dedup_index.try_emplace(marker.number, transaction_, marker, table, now)
        .first->second;
}

bool WriteContext::drop(const std::string& name, Time now) {
    const auto marker = find(name);
    if (!marker) {
        return false;
    }
    editors_.erase(name);
    effects_.dedup_index.erase(marker->number);
    transaction_.erase(keys::marker(name));
    while (const auto cursor = transaction_.first_in(keys::cursors(name))) {
        transaction_.erase(cursor->key);
    }
    discard_groups(transaction_, marker->number);
    if (marker->upkeep_ms) {
        transaction_.erase(keys::upkeep_entry(*marker->upkeep_ms, name));
    }
    if (marker->first_slot) {
        transaction_.erase(keys::due(*marker->first_slot, name));
    }
    if (const Id tip = marker->tip; tip > dropped_tip(transaction_, name)) {
        // A tip that is ahead of the clock must not put the feeds of other names ahead.
        save(transaction_, keys::dropped(name) + (is_ahead(tip.ms, now) ? name : ""),
             DroppedFeed{tip});
        // Readers who were told of the loss stand at this id, so no event may get it.
        observe(successor(tip));
    }
    save(transaction_, keys::garbage(marker->number), NoFields{});
    ScrubRecord::request(transaction_);
    effects_.tips[name] = {};
    effects_.upkeep_sooner = true;
    return true;
}

// Ids of all feeds follow the file's greatest, unless that is ahead of the clock. Then each feed
// goes by the clock and its own tip, and ids differ in a `seq` that never repeats.
Id WriteContext::mint(FeedEditor& feed, Time now) {
    TipMarker& marker = feed.marker();
    const Id greatest = counters_.clock;
    Id id = std::max(Id{to_ms(now), 0}, successor(greatest));
    if (is_ahead(greatest.ms, now) || id.seq >= least_timed_seq) {
        const Id floor = std::max(marker.tip, successor(marker.earlier_tip));
        id = {std::max(to_ms(now), floor.ms), next_timed_seq(now)};
        id.ms += id <= floor ? 1U : 0U;
    }
    observe(id);
    follow_restore(marker, id);
    return id;
}

void WriteContext::follow_restore(TipMarker& marker, Id next) {
    if (std::exchange(marker.restores, counters_.restores) != counters_.restores) {
        note_discarded(transaction_, marker, next);
    }
}

std::uint64_t WriteContext::next_timed_seq(Time now) {
    std::uint64_t& last = counters_.timed_seq;
    const std::uint64_t time = std::clamp(std::min(to_ms(now), seq_per_step_back) * 1000,
                                          least_timed_seq, seq_per_step_back - least_timed_seq);
    std::uint64_t base = last - last % seq_per_step_back;
    if (ms_in_seq(last) > ms_in_seq(time) + clock_tolerance_ms &&
        base < UINT64_MAX - 2 * seq_per_step_back) {
        base += seq_per_step_back;
    }
    last = std::max(last + 1, base + time);
    return last;
}

void WriteContext::observe(Id id) {
    ++edits_;
    counters_.clock = std::max(counters_.clock, id);
}

// Following the clock keeps versions from repeating after a backup is restored.
std::uint64_t WriteContext::next_version(Time now) {
    ++edits_;
    counters_.version = std::max(counters_.version + 1, to_ms(now) * 1000);
    return counters_.version;
}

// Finding the largest request that is left would take a walk, so the figure falls only when none
// is.
std::uint64_t WriteContext::delivery_bytes() const {
    return may_have_records(transaction_, keys::due_table) ? counters_.delivery_bytes : 0;
}

CommitEffects WriteContext::finish() {
    for (auto& [name, editor] : editors_) {
        if (const auto dedup_index = effects_.dedup_index.find(editor.marker().number);
            dedup_index != effects_.dedup_index.end()) {
            dedup_index->second.save(editor.marker());
        }
        if (editor.tip_has_risen()) {
            editor.marker().restores = counters_.restores;
        }
        effects_.appended += editor.added();
        effects_.upkeep_sooner |= editor.save(space_);
        for (const auto& [topic, tip] : editor.woken_groups()) {
            effects_.tips[topic].feed_number = tip.feed_number;
            effects_.tips[topic].id = std::max(effects_.tips[topic].id, tip.id);
        }
        if (const auto through = editor.all_aged_through()) {
            effects_.all_aged[name] = *through;
        }
        effects_.tips[name] = {editor.marker().number, editor.marker().tip};
    }
    if (counters_ != stored_counters_) {
        save(transaction_, keys::counters, counters_);
    }
    return std::move(effects_);
}

} // namespace feedlog
