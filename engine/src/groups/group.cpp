#include "base/errors.hpp"
#include "event/batch_builder.hpp"
#include "internal/group_json.hpp"
#include "storage/keys.hpp"
#include "store/garbage.hpp"
#include "tables/cursor_table.hpp"
#include "tables/group_records.hpp"
#include "tables/group_retention.hpp"
#include "tables/lags.hpp"
#include "tables/lookup.hpp"
#include "tables/reading.hpp"
#include "tables/segment_ref.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

constexpr std::size_t max_group_filter_bytes = 16 << 10;

GroupSettingsRecord to_settings_record(const GroupSettings& settings, const std::string& feed) {
    GroupSettingsRecord settings_record{.max_attempts = settings.max_attempts,
                                        .dead_letter = settings.dead_letter.value_or(""),
                                        .filter = settings.filter.json(),
                                        .ordered = settings.ordered};
    require(settings_record.max_attempts > 0, "a group's maxAttempts must be at least 1");
    if (settings.dead_letter) {
        check_name("dead-letter feed", settings_record.dead_letter);
    }
    if (settings_record.dead_letter == feed) {
        throw Error{ErrorCode::invalid_argument,
                    "the dead-letter feed must not be the group's own feed " + quote(feed)};
    }
    if (settings_record.filter.size() > max_group_filter_bytes) {
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("a group's filter has at most {} bytes, and this one has {}",
                                max_group_filter_bytes, settings_record.filter.size())};
    }
    return settings_record;
}

Id start_in(const TipMarker& marker, const Position& start) {
    if (start.is_oldest() || start.is_tip()) {
        return start.is_tip() ? marker.tip : marker.horizon;
    }
    const Id id = Id::parse(to_string(start));
    if (id > marker.tip) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the start {} is past the tip {} of the feed {}", to_string(id),
                                to_string(marker.tip), quote(marker.name))};
    }
    return std::max(id, marker.horizon);
}

void check_room_for_group(const Txn& transaction, const TipMarker& marker) {
    const std::uint64_t count =
        count_keys(transaction, keys::groups(marker.number), max_groups_per_feed);
    if (count == max_groups_per_feed) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the feed {} has {} groups, which is the most: remove one",
                                quote(marker.name), count)};
    }
}

/// Events that were claimed with no order have no lanes, so later ones could overtake them.
void check_may_be_ordered(const Txn& transaction, const GroupState& state) {
    if (state.pending + state.parked + state.waiting > 0 &&
        !GroupSettingsRecord::read(transaction, state).ordered) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the group {} has {} pending and {} parked events, and can become "
                                "ordered only with none: settle them first, or use a new group",
                                quote(state.name), state.pending + state.waiting, state.parked)};
    }
}

/// Its lag has only the events that wait for their subjects.
GroupInfo info_of(const Txn& transaction, const GroupState& state) {
    return {.name = state.name,
            .settings = GroupSettingsRecord::read(transaction, state).settings(),
            .position = state.position,
            .pending = state.pending,
            .lag = state.waiting,
            .parked = state.parked,
            .lost = state.lost};
}

void store_settings(WriteContext& write, const Group& group, const GroupSettings& settings,
                    Time now) {
    const std::string& feed = group.feed().name();
    const std::string& name = group.name();
    GroupSettingsRecord settings_record = to_settings_record(settings, feed);
    Txn& transaction = write.transaction();
    TipMarker absent;
    absent.name = feed;
    const TipMarker marker = write.find(feed).value_or(absent);
    write.check_not_mirror(settings_record.dead_letter);
    auto state = GroupState::find(transaction, marker, name);
    if (state && settings.ordered) {
        check_may_be_ordered(transaction, *state);
    }
    // Workers configure their group as they start, so settings that need no new space are
    // accepted even on a full file.
    const auto stored = transaction.first_in(keys::group_settings(marker.number, name));
    const std::size_t bytes = settings_record.dead_letter.size() + settings_record.filter.size();
    if (!state || !stored || bytes > stored->value.size()) {
        write.space().admit_to_reserve(2 * (sizeof(GroupState) + 2 * name.size() + bytes));
    }
    if (!state) {
        check_room_for_group(transaction, marker);
        const Id start = start_in(marker, settings.start);
        state = {.feed_number = write.edit_or_create(feed).marker().number,
                 .name = name,
                 .number = write.next_serial(),
                 .position = start};
    }
    settings_record.number = state->number;
    wake_claims(write, feed, *state, now);
    state->settings_version = state->revision;
    state->save(transaction);
    save(transaction, keys::group_settings(state->feed_number, name), settings_record);
    follow_consumers(write, feed, now);
}

} // namespace

Group Feed::group(std::string_view name) const {
    check_name("group", name);
    return {*this, std::string{name}};
}

std::vector<GroupInfo> Feed::groups(const ListOptions& options) const {
    if (!options.after.empty()) {
        check_name("group", options.after);
    }
    const Txn transaction = log_->read();
    const TipMarker marker = TipMarker::read(transaction, name_);
    const std::string prefix = keys::groups(marker.number);
    std::vector<GroupInfo> groups;
    std::vector<Cursor> positions;
    walk_all(transaction, prefix, keys::just_after(prefix + options.after), [&](Record record) {
        if (groups.size() == options.limit) {
            return false;
        }
        groups.push_back(info_of(transaction, GroupState::decode(record)));
        positions.push_back({.position = groups.back().position});
        return true;
    });
    count_lags(transaction, marker, positions);
    for (std::size_t index = 0; index < groups.size(); ++index) {
        groups[index].lag += positions[index].lag.value_or(0);
    }
    return groups;
}

void Group::configure(const GroupSettings& settings) const {
    const OpenLog& log = OpenLog::of(feed_);
    log.write(
        [&, now = log.now()](WriteContext& write) { store_settings(write, *this, settings, now); });
}

void patch_settings(const Group& group, std::string_view json) {
    const OpenLog& log = OpenLog::of(group.feed());
    log.write([&, now = log.now()](WriteContext& write) {
        const auto marker = write.find(group.feed().name());
        const auto state =
            marker ? GroupState::find(write.transaction(), *marker, group.name()) : std::nullopt;
        const GroupSettings present =
            state ? info_of(write.transaction(), *state).settings : GroupSettings{};
        store_settings(write, group, parse_group_settings(json, present), now);
    });
}

Time Group::now() const {
    return OpenLog::of(feed_).now();
}

GroupInfo Group::info() const {
    const Txn transaction = OpenLog::of(feed_).read();
    const TipMarker marker = TipMarker::read(transaction, feed_.name());
    GroupInfo info = info_of(transaction, GroupState::read(transaction, marker, name_));
    info.lag += tally_between(transaction, marker, info.position, marker.tip).events;
    return info;
}

bool Group::remove() const {
    const OpenLog& log = OpenLog::of(feed_);
    const Time now = log.now();
    const bool existed = log.write([&](WriteContext& write) {
        const auto marker = write.find(feed_.name());
        if (!marker || !discard_group(write.transaction(), marker->number, name_)) {
            return false;
        }
        write.note_tip(group_topic(feed_.name(), name_), {});
        write.note_due_sooner();
        follow_consumers(write, feed_.name(), now);
        return true;
    });
    // The group is gone even if this fails. Upkeep then frees the rest, or reports why it cannot.
    ignore_failure<Error>([&] { collect_garbage(log); });
    return existed;
}

ParkedPage Group::parked(const ParkedOptions& options) const {
    require(options.limit > 0, "a page's limit must be at least 1");
    const Txn transaction = OpenLog::of(feed_).read();
    const TipMarker marker = TipMarker::read(transaction, feed_.name());
    const GroupState state = GroupState::read(transaction, marker, name_);
    EventFinder finder{transaction, marker};
    Batch::Contents events;
    ParkedPage page;
    Id last = options.after;
    std::size_t seen = 0;
    std::size_t bytes = 0;
    for (auto entry = DueEntry{never_ms, last}.next(transaction, state); entry;
         entry = entry->next(transaction, state)) {
        const auto json = finder.find(entry->id);
        bytes += json.value_or("").size() + 1;
        if (seen++ == std::min(options.limit, max_claim_events) ||
            (bytes >= options.max_bytes && !page.attempts.empty())) {
            page.next = last;
            break;
        }
        if (json) {
            add_event(events, *json);
            PendingEntry parked = PendingEntry::read(transaction, state, entry->id);
            page.attempts.push_back(parked.attempts);
            page.reasons.push_back(std::move(parked.reason));
        }
        last = entry->id;
    }
    page.events = Batch{std::move(events)};
    return page;
}

} // namespace feedlog
