#include "tables/write_context.hpp"

#include "internal/id_order.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/group_retention.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/text.hpp>

namespace feedlog {

Changes::Changes(Txn& transaction, Space& space, OriginTables& origin_tables)
    : transaction_{transaction}, space_{space}, origin_tables_{origin_tables},
      stored_counters_{Counters::read(transaction)}, counters_{stored_counters_} {}

std::optional<Marker> Changes::find(const std::string& name) const {
    const auto editor = editors_.find(name);
    return editor == editors_.end() ? Marker::find(transaction_, name) : editor->second.marker();
}

std::optional<Marker> Changes::find_flushed(const std::string& name) {
    if (const auto editor = editors_.find(name); editor != editors_.end()) {
        editor->second.flush();
    }
    return find(name);
}

FeedEditor& Changes::open(const Marker& marker) {
    ++edits_;
    return editors_.try_emplace(marker.name, transaction_, marker).first->second;
}

FeedEditor& Changes::edit(const std::string& name) {
    const auto marker = find(name);
    if (!marker) {
        throw no_such_feed(name);
    }
    return open(*marker);
}

FeedEditor& Changes::edit_or_create(const std::string& name) {
    if (const auto marker = find(name)) {
        return open(*marker);
    }
    space_.admit(2 * (sizeof(Marker) + name.size()));
    Marker marker;
    marker.name = name;
    marker.earlier_tip = dropped_tip(name);
    marker.number = ++counters_.serial;
    return open(marker);
}

void Changes::check_not_mirror(const std::string& name) {
    if (!has_mirrors_) {
        has_mirrors_ = transaction_.first_in(keys::mirror_table).has_value();
    }
    if (const auto mark =
            *has_mirrors_ ? load<MirrorMark>(transaction_, keys::mirror(name)) : std::nullopt) {
        throw Error{ErrorCode::conflict,
                    "the feed " + quote(name) + " is a mirror, which only the subscription " +
                        quote(mark->subscription) +
                        " writes to: append to its source, or remove the subscription"};
    }
}

Origins& Changes::origins(const Marker& marker, Time now) {
    const auto table = origin_tables_.of(marker.number, now);
    return news_.origins.try_emplace(marker.number, transaction_, marker, table, now).first->second;
}

Id Changes::dropped_tip(const std::string& name) const {
    return load<DroppedFeed>(transaction_, keys::dropped(name)).value_or(DroppedFeed{}).tip;
}

bool Changes::drop(const std::string& name) {
    const auto marker = find(name);
    if (!marker) {
        return false;
    }
    editors_.erase(name);
    news_.origins.erase(marker->number);
    transaction_.erase(keys::marker(name));
    while (const auto cursor = transaction_.first_in(keys::cursors(name))) {
        transaction_.erase(cursor->key);
    }
    discard_groups(transaction_, marker->number);
    if (marker->agenda_ms) {
        transaction_.erase(keys::agenda(*marker->agenda_ms, name));
    }
    if (marker->first_slot) {
        transaction_.erase(keys::due(*marker->first_slot, name));
    }
    if (const Id tip = marker->tip; tip > dropped_tip(name)) {
        save(transaction_, keys::dropped(name), DroppedFeed{tip});
        // Readers who were told of the loss stand at this id, so no event may get it.
        observe(successor(tip));
    }
    save(transaction_, keys::garbage(marker->number), NoFields{});
    news_.tips[name] = {};
    news_.upkeep_sooner = true;
    return true;
}

Id Changes::mint(Time now) {
    observe(std::max(Id{to_ms(now), 0}, successor(counters_.clock)));
    return counters_.clock;
}

void Changes::observe(Id id) {
    ++edits_;
    counters_.clock = std::max(counters_.clock, id);
}

// Following the clock keeps versions from repeating after a backup is restored.
std::uint64_t Changes::next_version(Time now) {
    ++edits_;
    counters_.version = std::max(counters_.version + 1, to_ms(now) * 1000);
    return counters_.version;
}

// Finding the largest request that is left would take a walk, so the figure falls only when none
// is.
std::uint64_t Changes::delivery_bytes() const {
    return transaction_.first_in(keys::due_table) ? counters_.delivery_bytes : 0;
}

News Changes::finish() {
    for (auto& [name, editor] : editors_) {
        if (const auto origins = news_.origins.find(editor.marker().number);
            origins != news_.origins.end()) {
            origins->second.save(editor.marker());
        }
        news_.appended += editor.added();
        news_.upkeep_sooner |= editor.save();
        news_.tips[name] = {editor.marker().number, editor.marker().tip};
    }
    if (counters_ != stored_counters_) {
        save(transaction_, keys::counters, counters_);
    }
    return std::move(news_);
}

} // namespace feedlog
