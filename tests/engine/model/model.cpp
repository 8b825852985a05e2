#include "engine/model/model.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace feedlog::model {

namespace {

Id next(Id id) {
    return {id.ms, id.seq + 1};
}

Id previous(Id id) {
    return id.seq > 0 ? Id{id.ms, id.seq - 1} : Id{id.ms - 1, UINT64_MAX};
}

[[noreturn]] void refuse(ErrorCode code) {
    throw Error{code, "the model refuses"};
}

void trim_oldest(Life& life) {
    life.info.bytes -= life.entries.front().json().size();
    life.info.trimmed_through = life.entries.front().id;
    life.entries.pop_front();
}

std::pair<Time, std::uint64_t> place_of(const Request& request) {
    return {request.at, request.turn};
}

std::uint64_t count_of(const std::vector<Request>& requests) {
    std::uint64_t count = 0;
    for (const Request& request : requests) {
        count += request.entries.size();
    }
    return count;
}

/// Adds events for as long as the limits allow.
void fill_page(Page& page, std::span<const Entry* const> ready, const ReadOptions& options) {
    for (std::size_t index = 0; index < ready.size() && !page.cut; ++index) {
        const std::string json = (index > 0 ? "," : "") + ready[index]->json();
        page.cut = index > 0 && page.json.size() + json.size() + 1 > options.max_bytes;
        if (!page.cut) {
            page.json += json;
            page.reached = ready[index]->id;
            page.cut = index + 1 == options.limit;
        }
    }
    page.json += ']';
}

/// Where the page starts among the events that match. A page backwards must reach their end.
std::size_t first_of_last(const std::vector<const Entry*>& ready, const ReadOptions& options) {
    std::size_t count = std::min(ready.size(), options.last.value_or(SIZE_MAX));
    if (options.last && (options.before || options.until)) {
        const std::size_t most = std::min(count, options.limit);
        count = 0;
        for (std::size_t bytes = 1; count < most; ++count) {
            bytes += ready[ready.size() - 1 - count]->json().size() + 1;
            if (count > 0 && bytes > options.max_bytes) {
                break;
            }
        }
    }
    return ready.size() - count;
}

} // namespace

std::string Entry::json() const {
    return R"({"id":")" + to_string(id) + R"(","specversion":"1.0")" + content->members + '}';
}

bool Choice::operator()(const Entry& entry) const {
    return (subjects.empty() || std::ranges::count(subjects, entry.content->subject) > 0) &&
           (type.empty() || entry.content->type == type);
}

AppendOptions Append::options() const {
    return {.if_tip = if_tip,
            .producer = producer,
            .if_none_after = if_none_after,
            .if_subject = conflicting.subjects,
            .if_filter = conflicting.type_filter()};
}

const Life& Model::life(const std::string& feed) const {
    if (!feeds_.contains(feed)) {
        refuse(ErrorCode::not_found);
    }
    return feeds_.at(feed);
}

Life& Model::life(const std::string& feed) {
    return feeds_.at(std::as_const(*this).life(feed).info.name);
}

Life& Model::create(const std::string& feed) {
    feeds_[feed].info.name = feed;
    return feeds_[feed];
}

Id Model::tip(const std::string& feed) const {
    return feeds_.contains(feed) ? life(feed).info.tip : Id{};
}

Id Model::dropped_tip(const std::string& feed) const {
    return dropped_tips_.contains(feed) ? dropped_tips_.at(feed) : Id{};
}

bool Model::has_aged(const Life& life, Id id, std::optional<Duration> age, bool for_removal) const {
    return age && life.timeline.appended_ms(id, now_, for_removal) <= ms_of(now_ - *age);
}

Id Model::mint(Life& life) {
    Id id = std::max(Id{ms_of(now_), 0}, next(newest_));
    if (is_ahead(newest_, now_) || carried_ms(id) != 0) {
        const bool stepped_back = carried_ms({0, timed_seq_}) > ms_of(now_) + 1000;
        const std::uint64_t steps = timed_seq_ / step_back + (stepped_back ? 1 : 0);
        timed_seq_ = std::max(timed_seq_ + 1, steps * step_back + ms_of(now_) * 1000);
        const Id dropped = dropped_tip(life.info.name);
        const Id floor = std::max(life.info.tip, next(dropped));
        for (id = {std::max(ms_of(now_), floor.ms), timed_seq_}; id <= floor;) {
            ++id.ms;
        }
    }
    return id;
}

std::optional<Id> Model::rewound(const Life& life, Id position) const {
    const Id dropped = dropped_tip(life.info.name);
    const bool before_drop = dropped != Id{} && position <= next(dropped);
    if (before_drop && (position > life.info.tip || position < life.first_ever)) {
        return std::nullopt;
    }
    if (position > life.info.tip && life.restores != restores_) {
        return life.info.tip;
    }
    if (position > life.info.tip && is_ahead(position, now_) && !life.discarded.empty()) {
        return life.discarded.back().first;
    }
    for (const auto& [shared, first_new] : life.discarded) {
        if (shared < position && position < previous(first_new)) {
            return shared;
        }
    }
    return std::nullopt;
}

bool Model::is_spared(const Life& life, Id id) const {
    const auto cursors = cursors_.find(life.info.name);
    return life.info.settings.keep_unconsumed && cursors != cursors_.end() &&
           std::ranges::any_of(cursors->second, [&](const auto& cursor) {
               return cursor.second.id().value_or(Id{}) < id;
           });
}

void Model::set_time(Time now) {
    now_ = now;
    for (auto& [name, life] : feeds_) {
        lapse_origins(life);
    }
}

void Model::lapse_origins(Life& life) const {
    const auto window = life.info.settings.dedup_window;
    std::erase_if(life.dedup_index, [&](const auto& origin) {
        if (window && !has_aged(life, origin.second, window, false)) {
            return false;
        }
        life.lapsed[origin.first] = origin.second;
        return true;
    });
}

bool Model::may_be_forgotten(const std::string& feed, const std::string& origin) const {
    if (!feeds_.contains(feed) || !life(feed).lapsed.contains(origin)) {
        return false;
    }
    const auto window = life(feed).info.settings.dedup_window;
    return window && !has_aged(life(feed), life(feed).lapsed.at(origin), window, false);
}

/// The id of an event that needs no appending, which is then counted in `result`.
std::optional<Id> Model::known_id(const std::string& feed, const Entry& entry,
                                  AppendResult& result) const {
    if (!feeds_.contains(feed) || entry.id > tip(feed)) {
        return std::nullopt;
    }
    const Life& now = life(feed);
    if (entry.id == Id{}) {
        if (!now.info.settings.dedup_window || !now.dedup_index.contains(entry.content->origin)) {
            return std::nullopt;
        }
        ++result.duplicates;
        return now.dedup_index.at(entry.content->origin);
    }
    const auto held = get(feed, entry.id);
    const Id removed = std::max(now.removed_through, now.info.trimmed_through.value_or(Id{}));
    if (held == entry.json()) {
        ++result.duplicates;
    } else if (!held && entry.id >= now.first_ever && entry.id <= removed) {
        ++result.skipped;
    } else {
        refuse(ErrorCode::conflict);
    }
    return entry.id;
}

AppendResult Model::add(const Append& request) {
    if (!request.producer || request.entries.empty()) {
        return add_new(request);
    }
    const auto& [name, sequence, owner] = *request.producer;
    std::string events;
    for (const Entry& entry : request.entries) {
        events += entry.json();
    }
    if (feeds_.contains(request.feed) && life(request.feed).producers.contains(name)) {
        Produced last = life(request.feed).producers.at(name);
        if (sequence < last.sequence || (sequence == last.sequence && events != last.events)) {
            refuse(ErrorCode::sequence_conflict);
        }
        if (sequence == last.sequence) {
            last.result.duplicates = last.result.ids.size() - last.result.skipped;
            last.result.tip = tip(request.feed);
            return last.result;
        }
    }
    const AppendResult result = add_new(request);
    if (result.accepted) {
        life(request.feed).producers[name] = {sequence, events, result};
    }
    return result;
}

std::optional<AppendResult> Model::failed_condition(const Append& request) const {
    const Id after = request.if_none_after.value();
    AppendResult refusal{.accepted = false, .tip = tip(request.feed)};
    if (!feeds_.contains(request.feed)) {
        return after == Id{} ? std::nullopt : std::optional{refusal};
    }
    const Life& now = life(request.feed);
    const Id dropped = dropped_tip(request.feed);
    const bool passed_drop = now.info.tip == Id{} && dropped != Id{} && after == next(dropped);
    if (after != Id{} && !passed_drop &&
        (after > now.info.tip || gap(now, after) || rewound(now, after) ||
         now.info.tombstones_expired_through > after)) {
        return refusal;
    }
    for (const Entry& entry : now.entries) {
        if (entry.id > after && request.conflicting(entry)) {
            refusal.conflict = entry.id;
            return refusal;
        }
    }
    return std::nullopt;
}

AppendResult Model::add_new(const Append& request) {
    AppendResult trial;
    const bool is_retry =
        !request.entries.empty() && std::ranges::all_of(request.entries, [&](const Entry& entry) {
            return known_id(request.feed, entry, trial).has_value();
        });
    if (request.if_tip && request.if_tip != tip(request.feed) && !is_retry) {
        return {.accepted = false, .tip = tip(request.feed)};
    }
    if (const auto refusal =
            request.if_none_after && !is_retry ? failed_condition(request) : std::nullopt) {
        return *refusal;
    }
    AppendResult result;
    Life& life = create(request.feed);
    for (Entry entry : request.entries) {
        if (const auto id = known_id(request.feed, entry, result)) {
            result.ids.push_back(*id);
            continue;
        }
        if (!request.imports()) {
            entry.id = mint(life);
        }
        newest_ = std::max(newest_, entry.id);
        const bool is_fresh =
            std::chrono::abs(now_ - Time{Duration{carried_ms(entry.id)}}) <= Duration{1000};
        life.timeline.add(entry.id, life.info.tip,
                          {life.first_ever.ms, life.info.trimmed_through.value_or(Id{}).ms,
                           life.entries.empty() ? 0 : life.entries.front().id.ms,
                           is_fresh ? ms_of(life.info.last_append_at.value_or(Time{})) : 0});
        if (std::exchange(life.restores, restores_) != restores_) {
            life.discarded.emplace_back(life.info.tip, entry.id);
        }
        life.entries.push_back(entry);
        life.first_ever = life.info.tip == Id{} ? entry.id : life.first_ever;
        life.info.tip = entry.id;
        life.info.bytes += entry.json().size();
        life.info.appended += 1;
        life.info.last_append_at = now_;
        if (!entry.content->origin.empty()) {
            (life.info.settings.dedup_window ? life.dedup_index
                                             : life.lapsed)[entry.content->origin] = entry.id;
        }
        result.ids.push_back(entry.id);
    }
    result.tip = life.info.tip;
    return result;
}

AppendResult Model::append(const Append& request) {
    AppendResult result = add(request);
    if (result.appended() > 0) {
        retain(request.feed);
    }
    return result;
}

std::optional<std::vector<AppendResult>> Model::commit(const std::vector<Advance>& advances,
                                                       const std::vector<Append>& appends) {
    std::set<std::array<std::string, 3>> producers;
    for (const Append& request : appends) {
        if (const auto& producer = request.producer;
            producer && !producers.insert({request.feed, producer->name, producer->owner}).second) {
            refuse(ErrorCode::invalid_argument);
        }
    }
    Model after = *this;
    std::vector<AppendResult> results;
    for (const Advance& advance : advances) {
        if (!after.move_cursor(advance)) {
            return std::nullopt;
        }
    }
    std::set<std::string> grown;
    for (const Append& request : appends) {
        if (!results.emplace_back(after.add(request)).accepted) {
            return std::nullopt;
        }
        if (results.back().appended() > 0) {
            grown.insert(request.feed);
        }
    }
    for (const std::string& feed : grown) {
        after.retain(feed);
    }
    for (const Advance& advance : advances) {
        after.follow_cursors(advance.feed);
    }
    *this = std::move(after);
    return results;
}

std::optional<Id> Model::gap(const Life& life, Id position) const {
    if (position < life.info.trimmed_through) {
        return life.info.trimmed_through;
    }
    const Id dropped = dropped_tip(life.info.name);
    const Id lost = life.info.tip == Id{} ? dropped : std::min(dropped, previous(life.first_ever));
    return position != Id{} && position <= lost ? std::optional{lost} : std::nullopt;
}

Page Model::read(const std::string& feed, const ReadOptions& options, const Test& matches) const {
    const Life& now = life(feed);
    const auto shared = rewound(now, options.after.id().value_or(Id{}));
    const Id after =
        options.after.is_tip() ? now.info.tip : shared.value_or(options.after.id().value_or(Id{}));
    const std::uint64_t since = options.since ? ms_of(*options.since) : 0;
    const auto is_before_end = [&](Id id) {
        return (!options.before || id < *options.before) &&
               (!options.until ||
                now.timeline.appended_ms(id, now_, false) < ms_of(*options.until));
    };
    std::vector<const Entry*> ready;
    for (const Entry& entry : now.entries) {
        if (entry.id > after && now.timeline.appended_ms(entry.id, now_, false) >= since &&
            is_before_end(entry.id) && matches(entry)) {
            ready.push_back(&entry);
        }
    }
    Page page{.json = "[",
              .gap = options.after.is_oldest() ? std::nullopt : gap(now, after),
              .rewound = shared};
    const std::size_t first = first_of_last(ready, options);
    // A reader that had started is told of an expired tombstone where that was.
    const Id tombstone = now.info.tombstones_expired_through.value_or(Id{});
    bool stops_at_tombstone = false;
    const bool had_started = after != Id{} || shared;
    if (had_started && tombstone > std::max(after, now.info.trimmed_through.value_or(Id{}))) {
        stops_at_tombstone = !ready.empty() && ready.front()->id < tombstone;
        page.gap = stops_at_tombstone ? page.gap : tombstone;
    }
    if (stops_at_tombstone) {
        std::erase_if(ready, [&](const Entry* entry) { return entry->id > tombstone; });
    }
    fill_page(page, std::span{ready}.subspan(std::min(first, ready.size())), options);
    page.cut = page.cut || stops_at_tombstone;
    page.reached = page.cut ? page.reached : now.info.tip;
    return page;
}

std::optional<std::string> Model::get(const std::string& feed, Id id) const {
    const auto& entries = life(feed).entries;
    const auto found = std::ranges::lower_bound(entries, id, {}, &Entry::id);
    return found != entries.end() && found->id == id ? std::optional{found->json()} : std::nullopt;
}

FeedInfo Model::info(const std::string& feed) const {
    const Life& now = life(feed);
    FeedInfo info = now.info;
    info.count = now.entries.size();
    info.scheduled = count_of(now.requests);
    if (info.count > 0) {
        info.first_id = now.entries.front().id;
    }
    if (info.settings.stale_after) {
        info.fresh = info.last_append_at &&
                     std::chrono::abs(now_ - *info.last_append_at) < *info.settings.stale_after;
    }
    if (is_ahead(info.tip, now_)) {
        info.ids_ahead = Duration{info.tip.ms - ms_of(now_)};
    }
    return info;
}

void Model::retain(const std::string& feed) {
    Life& now = life(feed);
    const Settings& limits = now.info.settings;
    const auto is_over = [&] {
        const std::size_t count = now.entries.size();
        return std::cmp_greater(count, limits.max_events.value_or(INT64_MAX)) ||
               (std::cmp_greater(now.info.bytes, limits.max_bytes.value_or(INT64_MAX)) &&
                count > 1) ||
               has_aged(now, now.entries.front().id, limits.max_age);
    };
    while (!now.entries.empty() && is_over() && !is_spared(now, now.entries.front().id)) {
        trim_oldest(now);
    }
}

void Model::configure(const std::string& feed, const Settings& settings) {
    create(feed).info.settings = settings;
    lapse_origins(life(feed));
    retain(feed);
}

std::uint64_t Model::trim(const std::string& feed, const TrimOptions& options) {
    Life& now = life(feed);
    std::uint64_t count = 0;
    for (const Entry& entry : now.entries) {
        const bool goes = entry.id <= options.through ||
                          (options.before && now.timeline.appended_ms(entry.id, now_, true) <
                                                 ms_of(*options.before)) ||
                          (options.keep && now.entries.size() - count > *options.keep);
        count += goes ? 1 : 0;
    }
    for (std::uint64_t done = 0; done < count && !options.dry_run; ++done) {
        trim_oldest(now);
    }
    return count;
}

std::uint64_t Model::erase(const std::string& feed, const Test& chosen, bool dry_run) {
    Life& now = life(feed);
    if (dry_run) {
        return static_cast<std::uint64_t>(std::ranges::count_if(now.entries, chosen));
    }
    return std::erase_if(now.entries, [&](const Entry& entry) {
        if (!chosen(entry)) {
            return false;
        }
        now.info.bytes -= entry.json().size();
        now.removed_through = std::max(now.removed_through, entry.id);
        return true;
    });
}

std::uint64_t Model::compact(const std::string& feed, bool dry_run) {
    Life& now = life(feed);
    std::map<std::string, Id> newest;
    for (const Entry& entry : now.entries) {
        newest[entry.content->subject] = entry.id;
    }
    const auto goes = [&](const Entry& entry) {
        const std::string& subject = entry.content->subject;
        if (subject.empty() || newest.at(subject) != entry.id) {
            return !subject.empty();
        }
        const bool expired = entry.content->tombstone && !is_spared(now, entry.id) &&
                             has_aged(now, entry.id, now.info.settings.tombstone_age);
        if (expired && !dry_run && entry.id > now.info.tombstones_expired_through) {
            now.info.tombstones_expired_through = entry.id;
        }
        return expired;
    };
    return erase(feed, goes, dry_run);
}

bool Model::drop(const std::string& feed) {
    if (!feeds_.contains(feed)) {
        return false;
    }
    if (tip(feed) > dropped_tip(feed)) {
        dropped_tips_[feed] = tip(feed);
        newest_ = std::max(newest_, next(tip(feed)));
    }
    cursors_.erase(feed);
    feeds_.erase(feed);
    return true;
}

Scheduled Model::schedule(const std::string& feed, Request request) {
    if (request.entries.empty()) {
        refuse(ErrorCode::invalid_argument);
    }
    Life& now = create(feed);
    std::vector<Request> after = now.requests;
    std::erase_if(after, [&](const Request& other) { return other.key == request.key; });
    request.turn = ++turns_;
    after.push_back(request);
    std::ranges::sort(after, {}, place_of);
    if (count_of(after) > count_of(now.requests) &&
        std::cmp_greater(count_of(after), now.info.settings.max_scheduled.value_or(INT64_MAX))) {
        refuse(ErrorCode::conflict);
    }
    now.requests = std::move(after);
    return {request.key, request.at, request.entries.size()};
}

std::vector<Scheduled> Model::scheduled(const std::string& feed) const {
    std::vector<Scheduled> list;
    for (const Request& request : life(feed).requests) {
        list.push_back({request.key, request.at, request.entries.size()});
    }
    return list;
}

bool Model::cancel(const std::string& feed, const std::string& key) {
    return feeds_.contains(feed) &&
           std::erase_if(life(feed).requests, [&](auto& other) { return other.key == key; }) > 0;
}

bool Model::has_due() const {
    return std::ranges::any_of(feeds_, [&](const auto& feed) {
        return !feed.second.requests.empty() && feed.second.requests[0].at <= now_;
    });
}

std::optional<Time> Model::deliver() {
    for (;;) {
        Life* first = nullptr;
        for (auto& [name, life] : feeds_) {
            if (!life.requests.empty() &&
                (!first || place_of(life.requests[0]) < place_of(first->requests[0]))) {
                first = &life;
            }
        }
        if (!first || first->requests[0].at > now_) {
            return first ? std::optional{first->requests[0].at} : std::nullopt;
        }
        append({first->info.name, first->requests[0].entries});
        first->requests.erase(first->requests.begin());
    }
}

std::uint64_t Model::erase_scheduled(const std::string& feed, const Test& chosen, bool dry_run) {
    std::vector<Request> rest = life(feed).requests;
    std::uint64_t removed = 0;
    for (Request& request : rest) {
        removed += std::erase_if(request.entries, chosen);
    }
    std::erase_if(rest, [](const Request& request) { return request.entries.empty(); });
    if (!dry_run) {
        life(feed).requests = std::move(rest);
    }
    return removed;
}

void Model::maintain() {
    deliver();
    for (const auto& [name, life] : feeds_) {
        retain(name);
        if (life.info.settings.compact) {
            compact(name, false);
        }
    }
}

bool Model::move_cursor(const Advance& advance) {
    if (advance.stale) {
        return false;
    }
    const Id end = tip(advance.feed);
    const Id dropped = dropped_tip(advance.feed);
    const Id id = advance.position.id().value_or(Id{});
    if (id > end && !feeds_.contains(advance.feed)) {
        refuse(ErrorCode::not_found);
    }
    if (id > end && (dropped == Id{} || id != next(dropped))) {
        refuse(ErrorCode::conflict);
    }
    cursors_[advance.feed][advance.consumer] = advance.position.is_tip() ? end : advance.position;
    return true;
}

void Model::follow_cursors(const std::string& feed) {
    if (feeds_.contains(feed) && life(feed).info.settings.keep_unconsumed) {
        retain(feed);
    }
}

bool Model::save_cursor(const Advance& advance) {
    const bool saved = move_cursor(advance);
    if (saved) {
        follow_cursors(advance.feed);
    }
    return saved;
}

bool Model::remove_cursor(const std::string& feed, const std::string& consumer) {
    const bool existed = cursors_[feed].erase(consumer) > 0;
    if (existed) {
        follow_cursors(feed);
    }
    return existed;
}

std::vector<Cursor> Model::cursors(const std::string& feed) const {
    std::vector<Cursor> list;
    if (!cursors_.contains(feed)) {
        return list;
    }
    for (const auto& [name, position] : cursors_.at(feed)) {
        list.push_back({.name = name, .position = position, .lag = 0});
        if (feeds_.contains(feed)) {
            const auto& entries = life(feed).entries;
            list.back().lag =
                entries.end() -
                std::ranges::upper_bound(entries, position.id().value_or(Id{}), {}, &Entry::id);
        }
    }
    return list;
}

} // namespace feedlog::model
