#include "tables/appending.hpp"

#include "base/invariant.hpp"
#include "internal/id_order.hpp"
#include "tables/producers.hpp"
#include "tables/rewinds.hpp"
#include "tables/segment_ref.hpp"

#include <feedlog/text.hpp>

#include <fmt/compile.h>

namespace feedlog {

namespace {

using namespace std::chrono_literals;

/// A segment counts its bytes in 32 bits.
constexpr std::size_t max_stored_event_bytes = std::size_t{1} << 30;

/// Formats the members that a feed adds to an event: `id`, `specversion`, and any missing `source`
/// and `time`. A returned view is valid until the next call.
class Stamper {
public:
    explicit Stamper(const AppendContext& context) : source_{context.source}, now_{context.now} {}

    /// All that comes before the draft's own members.
    std::string_view opening(Id id, const Draft& draft) {
        if (id.ms != ms_) {
            start_millisecond(id.ms);
        }
        char* out = fmt::format_to(opening_.data() + seq_at_, FMT_COMPILE("{}"), id.seq);
        out = put(R"(","specversion":"1.0")", out);
        if (draft.source.empty()) {
            out = put(source_, put(R"(,"source":)", out));
        }
        if (!draft.has_time) {
            out = put(R"(,"time":")", out);
            out = put(time_text(draft.kept_id == Id{} ? now_ : to_time(id.ms)), out);
            out = put(R"(")", out);
        }
        FEEDLOG_ASSERT(out <= opening_.data() + opening_.size());
        return {opening_.data(), out};
    }

    std::size_t most_bytes(const Draft& draft) const {
        constexpr std::size_t id_version_and_time = 104;
        constexpr std::size_t source_name = 10;
        return draft.members.size() + id_version_and_time +
               (draft.source.empty() ? source_name + source_.size() : 0);
    }

private:
    static char* put(std::string_view text, char* out) { return out + text.copy(out, text.size()); }

    /// The events of a batch mostly share their millisecond, so it is formatted once.
    void start_millisecond(std::uint64_t ms) {
        constexpr std::size_t all_but_source = 168;
        ms_ = ms;
        opening_.resize(all_but_source + source_.size());
        const char* const end =
            fmt::format_to(opening_.data(), FMT_COMPILE("{}{}-"), event_opening, ms);
        seq_at_ = static_cast<std::size_t>(end - opening_.data());
    }

    /// Caches the formatted time. `time` comes from the id only if that was imported, since
    /// generated ids can run ahead of the clock.
    const std::string& time_text(Time time) {
        if (std::exchange(time_, time) != time) {
            time_text_ = format_time(time);
        }
        return time_text_;
    }

    const std::string_view source_;
    const Time now_;
    std::optional<std::uint64_t> ms_;
    std::string opening_; ///< Starts with all that comes before the id's `seq`.
    std::size_t seq_at_ = 0;
    std::optional<Time> time_;
    std::string time_text_;
};

/// Records in `result` the imported events at or below the tip, each as a duplicate or as skipped.
/// Throws `conflict` for one that differs from what the feed holds.
void match_imported(const Txn& transaction, const TipMarker& marker, const Drafts& drafts,
                    Stamper& stamper, AppendResult& result) {
    EventFinder finder{transaction, marker};
    for (std::size_t index = 0; index < drafts.size(); ++index) {
        const Draft draft = drafts[index];
        const Id id = draft.kept_id;
        if (id > marker.tip) {
            return;
        }
        const auto held = finder.find(id);
        if (!held && id >= marker.first_appended &&
            id <= std::max(marker.horizon, marker.removed_through)) {
            ++result.skipped;
        } else if (held == fmt::format("{}{}}}", stamper.opening(id, draft), draft.members)) {
            ++result.duplicates;
        } else {
            throw Error{ErrorCode::conflict,
                        fmt::format("the id {} is not above the tip {} of the feed {}, which holds "
                                    "{} with that id: import into a new feed, or do not keep ids",
                                    to_string(id), to_string(marker.tip), quote(marker.name),
                                    held ? "another event" : "no event"),
                        index};
        }
        result.ids.push_back(id);
    }
}

/// Detects duplicates by `source` and `originid`. It does nothing unless the feed has a
/// `dedup_window`.
class Deduplicator {
public:
    Deduplicator(WriteContext& write, const AppendContext& context,
                 const std::optional<TipMarker>& marker)
        : default_source_{context.source} {
        if (marker && marker->settings.dedup_window_in_force()) {
            dedup_index_ = &write.dedup_index(*marker, context.now);
            expired_ = marker->ahead.for_queries(context.now)
                           .aged(*marker->settings.dedup_window_in_force(), context.now);
        }
    }

    /// If the draft is a duplicate, records that in `result` and returns true. An imported event
    /// keeps its id and so is never a duplicate, but later events may be duplicates of it.
    bool absorb(const Draft& draft, AppendResult& result) const {
        const auto first =
            dedup_index_ ? dedup_index_->find(draft, default_source_, expired_) : std::nullopt;
        if (!first || draft.kept_id != Id{}) {
            return false;
        }
        result.ids.push_back(*first);
        ++result.duplicates;
        return true;
    }

    /// Indexes the draft for which `absorb` last returned false, under its new id.
    void remember(Id id) const {
        if (dedup_index_ && id > expired_) {
            dedup_index_->remember(id);
        }
    }

    std::uint64_t most_bytes(const Draft& draft) const {
        return dedup_index_ && !draft.origin_id.empty() ? dedup_entry_bytes : 0;
    }

private:
    std::string_view default_source_;
    DedupIndex* dedup_index_ = nullptr;
    Id expired_;
};

std::uint64_t bytes_from(const Drafts& drafts, std::size_t first, const Stamper& stamper,
                         const Deduplicator& deduplicator) {
    std::uint64_t total = 0;
    for (std::size_t index = first; index < drafts.size(); ++index) {
        const std::size_t bytes = stamper.most_bytes(drafts[index]);
        if (bytes > max_stored_event_bytes) {
            throw Error{ErrorCode::too_large, "a log cannot store an event of over 1 GiB", index};
        }
        total += bytes + deduplicator.most_bytes(drafts[index]);
    }
    return total;
}

/// The result of an append whose conditions do not hold.
std::optional<AppendResult> refusal_of(WriteContext& write, const AppendContext& context,
                                       const std::optional<TipMarker>& marker,
                                       const AppendOptions& options) {
    const Id tip = marker ? marker->tip : Id{};
    if (options.if_tip ? *options.if_tip != tip : options.if_exists && !marker) {
        return AppendResult{.accepted = false, .tip = tip};
    }
    // The job may run again, after a rollback of events that this search has seen.
    if (auto condition = context.condition;
        condition && !condition->holds(write, marker, context.now)) {
        return AppendResult{.accepted = false, .tip = tip, .conflict = condition->conflict()};
    }
    return std::nullopt;
}

AppendResult append_new(WriteContext& write, const AppendContext& context, const Drafts& drafts,
                        const AppendOptions& options) {
    if (!drafts.empty() && !context.mirroring) {
        write.check_not_mirror(context.feed);
    }
    const bool importing = drafts.options().keep_ids;
    const auto marker = importing ? write.find_flushed(context.feed) : write.find(context.feed);
    AppendResult result{.tip = marker ? marker->tip : Id{}};
    result.ids.reserve(drafts.size());
    Stamper stamper{context};
    if (importing && marker) {
        match_imported(write.transaction(), *marker, drafts, stamper, result);
    }
    // Duplicates are matched before the conditions and the free space are checked, so that a
    // retried append gets its ids even where a new event would be refused.
    const Deduplicator deduplicator{write, context, marker};
    while (result.ids.size() < drafts.size() &&
           deduplicator.absorb(drafts[result.ids.size()], result)) {
    }

    const std::size_t first_new = result.ids.size();
    const bool all_held = first_new > 0 && first_new == drafts.size();
    if (auto refusal = all_held ? std::nullopt : refusal_of(write, context, marker, options)) {
        return std::move(*refusal);
    }
    if (first_new == drafts.size() && marker) {
        return result;
    }

    write.space().admit(bytes_from(drafts, first_new, stamper, deduplicator));
    FeedEditor& editor = marker ? write.open(*marker) : write.edit_or_create(context.feed);
    for (std::size_t index = first_new; index < drafts.size(); ++index) {
        const Draft draft = drafts[index];
        if (deduplicator.absorb(draft, result)) {
            continue;
        }
        const Id id = importing ? draft.kept_id : write.mint(editor, context.now);
        if (importing && !context.mirroring) {
            write.follow_restore(editor.marker(), id);
        }
        deduplicator.remember(id);
        editor.add(id, {stamper.opening(id, draft), draft.members, "}"},
                   hash_of_json_subject(draft.subject), context.now);
        result.ids.push_back(id);
    }
    FEEDLOG_ASSERT(result.ids.size() == drafts.size());
    result.tip = editor.marker().tip;
    write.observe(result.tip);
    return result;
}

} // namespace

void lose_through(WriteContext& write, const AppendContext& context, std::optional<Id> lost) {
    const auto marker = write.find(context.feed);
    if (!lost || lost > (marker ? marker->tip : Id{})) {
        constexpr std::size_t empty_segment_bytes = 256;
        write.space().admit(empty_segment_bytes);
        FeedEditor& editor = write.edit_or_create(context.feed);
        editor.lose_through(lost ? *lost : write.mint(editor, context.now), context.now);
        write.observe(editor.marker().tip);
    }
}

AppendResult append_drafts(WriteContext& write, const AppendContext& context, const Drafts& drafts,
                           const AppendOptions& options) {
    FEEDLOG_ASSERT(options.if_none_after.has_value() == context.condition.has_value());
    if (!options.producer || drafts.empty()) {
        return append_new(write, context, drafts, options);
    }
    const Producer& producer = *options.producer;
    const TipMarker marker = write.find(context.feed).value_or(TipMarker{});
    const auto before = ProducerRecord::find(write.transaction(), marker, producer, context.now);
    if (before && producer.sequence <= before->state.sequence) {
        AppendResult repeated = before->repeat(producer, drafts);
        repeated.tip = marker.tip;
        return repeated;
    }
    AppendResult result = append_new(write, context, drafts, options);
    if (result.accepted) {
        const ProducerRecord record =
            before.value_or(ProducerRecord{}).next(producer, drafts, result, context.now);
        record.store(write.transaction(), write.edit(context.feed).marker(), producer,
                     write.space().next_cap());
    }
    return result;
}

} // namespace feedlog
