#include "event/batch_builder.hpp"
#include "feeds/compaction.hpp"
#include "feeds/preparation.hpp"
#include "internal/scan.hpp"
#include "store/indexing.hpp"
#include "store/waiting.hpp"
#include "tables/cursor_table.hpp"
#include "tables/producers.hpp"
#include "tables/segment_ref.hpp"

#include <feedlog/feed.hpp>
#include <feedlog/text.hpp>

#include <algorithm>

namespace feedlog {

namespace {

/// Commits what `change` makes of the feed's settings, and then applies their retention.
Settings change_settings(const OpenLog& log, const std::string& feed,
                         const std::function<Settings(const Settings&)>& change) {
    const Time now = log.now();
    Settings settings;
    bool trimmed = log.write([&](WriteContext& write) {
        FeedEditor& editor = write.edit_or_create(feed);
        TipMarker& marker = editor.marker();
        settings = change(marker.settings);
        if (settings.compact && !marker.settings.compact) {
            postpone_compaction(marker, now);
        }
        if (settings.compress_after != marker.settings.compress_after) {
            // Upkeep then finds out what is due.
            marker.compression.oldest_ms = settings.compress_after ? 1 : 0;
        }
        if (settings.webhook && !marker.settings.webhook) {
            // Its server faces the internet.
            write.note_token_change();
        }
        marker.settings = settings;
        update_consumed(write.transaction(), marker);
        return editor.apply_retention(now);
    });
    while (!trimmed) {
        trimmed =
            log.write([&](WriteContext& write) { return write.edit(feed).apply_retention(now); });
    }
    return settings;
}

} // namespace

Feed::Feed(std::shared_ptr<OpenLog> log, std::string name)
    : log_{std::move(log)}, name_{std::move(name)} {}

FeedKey Feed::key() const {
    return {.place = log_->place(), .name = name_};
}

bool Feed::exists() const {
    return TipMarker::find(log_->read(), name_).has_value();
}

void Feed::create() const {
    append(Drafts{});
}

AppendResult Feed::append(const Drafts& drafts, const AppendOptions& options) const {
    const AppendContext context = prepare_append(*log_, name_, options);
    return log_->write(
        [&](WriteContext& write) { return append_drafts(write, context, drafts, options); },
        drafts.bytes());
}

void Feed::append_async(Drafts drafts, const AppendOptions& options, AppendCallback done) const {
    struct Pending {
        AppendContext context;
        Drafts drafts;
        AppendOptions options;
        AppendCallback done;
        AppendResult result{};
    };
    const auto pending = std::make_shared<Pending>(Pending{
        prepare_append(*log_, name_, options), std::move(drafts), options, std::move(done)});
    const auto apply = [&job = *pending](WriteContext& write) {
        job.result = append_drafts(write, job.context, job.drafts, job.options);
    };
    log_->commits().submit({.apply = apply, .bytes = pending->drafts.bytes()},
                           [pending](const std::exception_ptr& failure) {
                               pending->done(failure ? AppendResult{} : std::move(pending->result),
                                             failure);
                           });
}

std::optional<ProducerState> Feed::producer(const Producer& producer) const {
    const Time now = log_->now();
    const Txn transaction = log_->read();
    const auto marker = TipMarker::find(transaction, name_);
    const auto record =
        ProducerRecord::find(transaction, marker.value_or(TipMarker{}), producer, now);
    return record ? std::optional{record->state} : std::nullopt;
}

bool Feed::forget(const Producer& producer) const {
    check_name("producer", producer.name);
    return log_->write([&](WriteContext& write) {
        return write.find(name_) &&
               forget_producer(write.transaction(), write.edit(name_).marker(), producer);
    });
}

Batch Feed::read(const ReadOptions& options) const {
    const Deadline deadline = deadline_after(options.wait);
    for (Scan scan{*this, options};;) {
        const auto batch = scan.step();
        if (!batch) {
            continue;
        }
        const auto watch_tip = [&](const auto& woken) {
            return watch(*batch->position().id(), woken);
        };
        if (ends_wait(*batch) || std::chrono::steady_clock::now() >= deadline ||
            !wait_until_woken(watch_tip, deadline, options.stop)) {
            return *batch;
        }
    }
}

std::optional<Event> Feed::get(Id id) const {
    const Txn transaction = log_->read();
    const TipMarker marker = TipMarker::read(transaction, name_);
    EventFinder finder{transaction, marker};
    const auto json = finder.find(id);
    return json ? std::optional{copy_event(*json)} : std::nullopt;
}

Watch Feed::watch(Id after, std::function<void()> woken) const {
    log_->store().environment().refuse_if_forked();
    // Members are destroyed in reverse order, so the log outlives its waiter.
    using Registration = std::pair<std::shared_ptr<OpenLog>, std::shared_ptr<void>>;
    return Watch{std::make_shared<Registration>(
        log_, log_->store().waiters().add(name_, after, std::move(woken)))};
}

Id Feed::tip() const {
    return TipMarker::read(log_->read(), name_).tip;
}

FeedInfo Feed::info() const {
    const Time now = log_->now();
    return TipMarker::read(log_->read(), name_).info(now);
}

void Feed::configure(const Settings& settings) const {
    settings.check();
    change_settings(*log_, name_, [&](const Settings&) { return settings; });
}

Settings Feed::patch_settings(std::string_view json) const {
    // A bad patch is refused here, before it can create the feed.
    Settings::from_json(json);
    return change_settings(*log_, name_, [&](const Settings& now) { return now.patched(json); });
}

std::uint64_t Feed::trim(const TrimOptions& options) const {
    const Time now = log_->now();
    const auto found = TipMarker::find(log_->read(), name_);
    TrimGoal goal = TrimGoal::of(options, found.value_or(TipMarker{}), now);
    if (options.dry_run) {
        const Txn transaction = log_->read();
        const TipMarker marker = TipMarker::read(transaction, name_);
        return marker.count - plan_trim(transaction, marker, goal, SIZE_MAX).count;
    }
    // The trim takes several commits. It must spare events that are appended meanwhile, and a new
    // feed of the same name.
    const TipMarker start = TipMarker::read(log_->read(), name_);
    goal.spare_after = start.tip;
    std::optional<DamagedRange> obstacle;
    const auto step = [&](WriteContext& write) {
        FeedEditor& editor = write.edit(name_);
        start.same_feed(editor.marker());
        const std::uint64_t before = editor.marker().count;
        const bool reached = editor.trim(goal);
        obstacle = editor.obstacle();
        return std::pair{before - std::min(before, editor.marker().count), reached};
    };
    for (std::uint64_t total = 0;;) {
        const auto [removed, reached] = log_->write(step);
        total += removed;
        if (obstacle) {
            throw Error{ErrorCode::damaged,
                        std::string{obstacle->what()} + ", and a trim can pass only all of them"};
        }
        if (reached) {
            finish_index(*log_, name_);
            return total;
        }
    }
}

std::uint64_t Feed::compact(const CompactOptions& options, const Control& control) const {
    return compact_feed(*log_, name_, options, control);
}

} // namespace feedlog
