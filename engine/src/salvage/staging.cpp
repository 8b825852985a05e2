#include "salvage/staging.hpp"

#include "salvage/feed_assembly.hpp"
#include "salvage/found_journal.hpp"
#include "salvage/found_tree.hpp"
#include "storage/keys.hpp"
#include "tables/erasure_list.hpp"
#include "tables/lookup.hpp"
#include "tables/repairing.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace feedlog {

namespace {

using Leaves = FoundTree::Leaves;

/// What users would miss, by table.
constexpr auto kinds_of_record = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{keys::cursor_table, "cursors"},
     {keys::foreign_cursor_table, "cursors for feeds elsewhere"},
     {keys::dedup_table, "deduplication keys"},
     {keys::lease_table, "leases"},
     {keys::marker_table, "feeds with their settings"},
     {keys::producer_table, "producers"},
     {keys::request_table, "scheduled events"},
     {keys::group_table, "groups"},
     {keys::token_table, "tokens"},
     {keys::subscription_table, "subscriptions"},
     {keys::erasure_table, "the lists of erasures for mirrors"}});

/// Whether an older version does no harm: at worst, events are delivered again.
bool may_be_older(std::string_view key) {
    const std::array tables{keys::cursor_table,  keys::foreign_cursor_table,
                            keys::garbage_table, keys::group_settings_table,
                            keys::dropped_table, keys::erasure_table};
    return key == keys::file || std::ranges::count(tables, key.substr(0, 1)) > 0;
}

class Stager {
public:
    Stager(std::string_view file, const std::optional<PinnedCommit>& pinned, NewFile& staging,
           const ProgressReporter& progress)
        : file_{file}, pinned_{pinned},
          tree_{file, pinned ? std::optional{pinned->header} : std::nullopt}, staging_{staging},
          progress_{progress} {}

    Staged run() && {
        staged_.verdict.damage = tree_.damage();
        take_tree();
        if (pinned_) {
            take_pinned_journal();
        } else {
            take_copies();
            replay_journal();
        }
        report_lost_commits();
        read_markers();
        if (!pinned_) {
            take_older_records();
            adopt_older_markers();
        }
        for (auto& [number, feed] : feeds_) {
            if (!is_dropped(number, feed)) {
                stage_feed(number, feed);
            }
        }
        report_holes();
        return std::move(staged_);
    }

private:
    struct FoundFeed : FeedPieces {
        std::optional<TipMarker> marker;
        bool marker_is_older = false;
        bool marker_follows_loss =
            false; ///< Whether it was stored after all commits that are lost.
        std::optional<TipMarker> older_marker;
    };

    void report(std::string message, std::string feed = {}) {
        staged_.verdict.damage.push_back({std::move(message), std::move(feed)});
    }

    /// A staged record, if it is sound. It lasts until the next change.
    std::optional<Record> find(std::string_view key) {
        const auto record = find_unchecked(staging_.transaction(), key);
        return record && unseal(*record) ? record : std::nullopt;
    }

    static bool is_segment(std::string_view key) {
        return key.starts_with(keys::segment_table) && key.size() == keys::segment(0, {}).size();
    }

    void put(const FoundRecord& record, std::shared_ptr<const std::string> owner = {}) {
        progress_.advance(record.key.size() + record.value.size());
        if (record.value == removal_mark) {
            erase(record.key);
        } else if (is_segment(record.key)) {
            feeds_[keys::number_in(record.key, 0)].listed[keys::id_in(record.key)] = {
                record.value, record.value_bytes, std::move(owner)};
        } else if (record.key == keys::generation && unseal(record)) {
            generation_ = decode<GenerationRecord>(record);
        } else if (record.key >= "#" && record.key != keys::stamps.back()) {
            // Of a damaged value, the verifier needs only the start.
            const bool is_sound = unseal(record).has_value();
            const auto value = is_sound ? record.value : record.value.substr(0, 64);
            has_damaged_consumer_ |= !is_sound && (record.key.starts_with(keys::cursor_table) ||
                                                   record.key.starts_with(keys::group_table));
            value.copy(staging_.transaction().put(record.key, value.size()).data(), value.size());
        }
    }

    void erase(std::string_view key) {
        if (is_segment(key)) {
            feeds_[keys::number_in(key, 0)].listed.erase(keys::id_in(key));
        } else {
            staging_.transaction().erase(key);
        }
    }

    void take_tree() {
        std::vector<FoundRecord> parked;
        bool has_lost_tokens = false;
        const auto take = [&](const FoundRecord& record, bool is_from_scan) {
            if (record.key.starts_with(keys::parked) && record.key != keys::parked) {
                parked.push_back(
                    {{record.key.substr(keys::parked.size()), record.value}, record.value_bytes});
            } else if (is_from_scan && record.key.starts_with(keys::token_table)) {
                has_lost_tokens = true;
            } else {
                put(record);
            }
        };
        tree_.for_each_record(Leaves::orphaned,
                              [&](const FoundRecord& record) { take(record, true); });
        tree_.for_each_record(Leaves::reached,
                              [&](const FoundRecord& record) { take(record, tree_.is_guessed()); });
        for (const FoundRecord& record : parked) {
            put(record);
        }
        if (has_lost_tokens) {
            report("tokens are lost, since one that only a scan finds may have been revoked: make "
                   "new ones");
        }
    }

    void take_copies() {
        // Free pages hold erased events until their scrub ends, and only the lists name them.
        free_pages_are_unsafe_ =
            tree_.lacks(keys::erasure_table) && ScrubRecord::read(staging_.transaction()).is_due();
        for (auto& [number, copies] : scan_for_segments(file_)) {
            const std::uint64_t newest = copies.front().commit;
            std::erase_if(copies, [&](const SegmentCopy& copy) {
                return free_pages_are_unsafe_ && tree_.is_free(copy.value);
            });
            // The journal's segments have the number of the commit after the tree's.
            is_torn_ = is_torn_ || (tree_.commit() && newest > *tree_.commit() + 1);
            feeds_[number].copies = std::move(copies);
        }
    }

    void replay_journal() {
        const auto counters = find(keys::counters);
        // The journal may have made a few thousand more feeds.
        const std::uint64_t last_number =
            (counters ? decode<Counters>(*counters).serial : feeds_.size()) + 2000;
        journal_ =
            FoundJournal::find(file_, tree_.page_bytes(), generation_, tree_.commit(), last_number);
        is_torn_ = is_torn_ || journal_.has_later_ring;
        for (std::size_t index = 0; index < journal_.records.size(); ++index) {
            replay(journal_.records[index], index >= journal_.lost_after.value_or(SIZE_MAX));
        }
        for (auto& [number, run] : journal_.loose_runs) {
            feeds_[number].loose_runs.push_back(std::move(run));
        }
    }

    void take_pinned_journal() {
        const Overlay& changes = pinned_->journal;
        for (const auto* entry = changes.first_from(""); entry != nullptr;
             entry = changes.first_after(entry->key)) {
            const std::string_view value = entry->value ? *entry->value : removal_mark;
            put({{entry->key, value}, value.size()});
        }
        journal_.lost_after = pinned_->journal_is_damaged ? std::optional{0UL} : std::nullopt;
    }

    void report_lost_commits() {
        if (is_torn_ || tree_.may_be_outdated() || journal_.lost_after) {
            report(fmt::format(
                "the file {}. Appends, erasures, drops and revocations of tokens may be lost, "
                "so feeds of the copy have a gap",
                is_torn_ ? "has pages of several commits, as a copy of a log in use does"
                : tree_.may_be_outdated() ? "may have lost its last commit"
                                          : "has a damaged journal"));
        }
    }

    void replay(const JournalRecord& record, bool follows_loss) {
        // Shared bytes are those from before the record.
        std::vector<std::shared_ptr<std::string>> values;
        for (const JournalChange& change : record.changes) {
            std::string_view older;
            if (is_segment(change.shared.key)) {
                const auto& listed = feeds_[keys::number_in(change.shared.key, 0)].listed;
                const auto segment = listed.find(keys::id_in(change.shared.key));
                older =
                    segment == listed.end() ? copy_of(change.shared.key) : segment->second.value;
            }
            values.push_back(
                std::make_shared<std::string>(change.bytes.size() + change.shared.size, '\0'));
            change.fill(*values.back(), older);
        }
        for (std::size_t index = 0; index < values.size(); ++index) {
            const JournalChange& change = record.changes[index];
            const FoundRecord found{
                {change.key, change.is_put == 0 ? removal_mark : *values[index]},
                values[index]->size()};
            put(found, values[index]);
            if (follows_loss && change.key.starts_with(keys::marker_table) && unseal(found)) {
                feeds_[TipMarker::decode(found).number].marker_follows_loss = true;
            }
        }
    }

    /// A sound copy of the segment with this key, or nothing.
    std::string_view copy_of(std::string_view key) {
        for (const SegmentCopy& copy : feeds_[keys::number_in(key, 0)].copies) {
            if (copy.through == keys::id_in(key) && unseal({key, copy.value})) {
                return copy.value;
            }
        }
        return "";
    }

    void note_erasures(Record record) {
        const auto [number, ids] = erased_in(record);
        feeds_[number].erased.insert(ids.begin(), ids.end());
    }

    void read_markers() {
        const auto each_sound = [&](std::string_view table, const auto& visit) {
            walk_prefix(staging_.transaction(), table, table, [&](Record record) {
                if (unseal(record)) {
                    visit(record);
                }
                return true;
            });
        };
        each_sound(keys::marker_table, [&](Record record) {
            TipMarker marker = TipMarker::decode(record);
            feeds_[marker.number].marker = std::move(marker);
        });
        each_sound(keys::dropped_table,
                   [&](Record record) { dropped_tips_.insert(decode<DroppedFeed>(record).tip); });
        each_sound(keys::erasure_table, [&](Record record) { note_erasures(record); });
    }

    void take_older_records() {
        std::map<std::string_view, FoundRecord> newest;
        tree_.for_each_record(Leaves::older, [&](const FoundRecord& record) {
            const bool is_marker = record.key.starts_with(keys::marker_table);
            if ((!is_marker && !may_be_older(record.key)) || !unseal(record)) {
                return;
            }
            if (is_marker) {
                const TipMarker marker = TipMarker::decode(record);
                auto& kept = feeds_[marker.number].older_marker;
                const bool is_newer = !kept || std::pair{marker.tip, marker.horizon} >
                                                   std::pair{kept->tip, kept->horizon};
                kept = is_newer ? marker : kept;
            } else if (tree_.lacks(record.key)) {
                // A cursor starts with its version, and the others with a number that rises.
                const auto version = [](Record one) {
                    return number_at<std::uint64_t>(one.value, 0);
                };
                FoundRecord& kept = newest.try_emplace(record.key, record).first->second;
                kept = version(record) > version(kept) ? record : kept;
            }
        });
        for (const auto& [key, record] : newest) {
            if (key.starts_with(keys::erasure_table)) {
                note_erasures(record);
            }
            if (find(key)) {
                continue;
            }
            put(record);
            if (key.starts_with(keys::cursor_table)) {
                report(describe_record(key) + " is lost: the copy has a position that it once had");
            }
        }
    }

    static bool has_sound_head(std::uint64_t number, const FoundFeed& feed) {
        return std::ranges::any_of(feed.listed, [&](const auto& one) {
            return feed.head_of(number, one.first).has_value();
        });
    }

    /// A dropped feed has records until upkeep has freed them. If the record that says so is lost,
    /// the tip that its drop has left still tells, unless an import has used those ids again.
    bool is_dropped(std::uint64_t number, const FoundFeed& feed) {
        if (find(keys::garbage(number))) {
            return true;
        }
        if (feed.marker || feed.listed.empty() || !tree_.lacks(keys::garbage(number))) {
            return false;
        }
        const Id tip = feed.listed.rbegin()->first;
        return dropped_tips_.contains(tip) &&
               (!feed.older_marker || feed.older_marker->earlier_tip < tip);
    }

    /// Whether an older marker is of a feed that has not been dropped, as far as anything tells.
    bool is_alive(const TipMarker& marker, const FoundFeed& feed) {
        if (has_sound_head(marker.number, feed)) {
            return true;
        }
        const std::string key = keys::marker(marker.name);
        if (!tree_.lacks(key) && (find(key) || !find_unchecked(staging_.transaction(), key))) {
            return false;
        }
        for (const std::string& dropped :
             {keys::dropped(marker.name), keys::dropped(marker.name) + marker.name}) {
            const auto record = find(dropped);
            const Id tip = record ? decode<DroppedFeed>(*record).tip : Id{};
            if (tip >= marker.tip && tip > marker.earlier_tip) {
                return false;
            }
        }
        return marker.count == 0 || tree_.lacks(keys::segments(marker.number));
    }

    /// Of the feeds that have had one name, that with the highest number is the one that is left.
    void adopt_older_markers() {
        for (auto& [number, feed] : feeds_) {
            if (feed.marker || !feed.older_marker || is_dropped(number, feed) ||
                !is_alive(*feed.older_marker, feed)) {
                continue;
            }
            const std::string key = keys::marker(feed.older_marker->name);
            if (const auto other = find(key)) {
                const std::uint64_t other_number = TipMarker::decode(*other).number;
                if (other_number > number) {
                    continue;
                }
                feeds_.at(other_number).marker.reset();
            }
            feed.marker = feed.older_marker;
            feed.marker_is_older = true;
            save(staging_.transaction(), key, *feed.marker);
        }
    }

    /// Moves the marker's ends to where the feed's segments are.
    void fit_marker(TipMarker& marker, FoundFeed& feed) {
        const std::string prefix = keys::segments(marker.number);
        std::optional<Id> first_after;
        for (const auto& [through, segment] : feed.listed) {
            if (const auto head = feed.head_of(marker.number, through)) {
                first_after = first_after.value_or(head->after);
                feed.marker_is_older = feed.marker_is_older || through > marker.tip;
                marker.tip = std::max(marker.tip, through);
            }
        }
        const Id listed_tip = marker.tip;
        bool is_open_ended =
            is_torn_ || tree_.may_be_outdated() ||
            (journal_.lost_after && !feed.marker_follows_loss) ||
            (feed.marker_is_older && tree_.lacks(prefix, keys::segment(marker.number, marker.tip)));
        for (const SegmentCopy& copy : feed.copies) {
            marker.tip = is_open_ended ? std::max(marker.tip, copy.through) : marker.tip;
        }
        for (const RescuedRun& run : feed.loose_runs) {
            marker.tip = std::max(marker.tip, run.through);
        }
        for (auto [run, end] = journal_.earlier_runs.equal_range(marker.number);
             run != end && !free_pages_are_unsafe_; ++run) {
            marker.tip = is_open_ended ? std::max(marker.tip, run->second.through) : marker.tip;
            feed.loose_runs.push_back(std::move(run->second));
        }
        if (is_open_ended || marker.tip > listed_tip) {
            staged_.open_ended.insert(marker.number);
        }
        // Where the tree is sound and has no segment, the events have been trimmed since.
        if (const Id base = first_after.value_or(listed_tip);
            feed.marker_is_older && base > marker.base && !tree_.lacks(prefix) &&
            (feed.listed.empty() || feed.head_of(marker.number, feed.listed.begin()->first))) {
            marker.base = base;
            marker.horizon = std::max(marker.horizon, base);
        }
    }

    /// The verifier gives a name to segments that have no marker.
    void stage_feed(std::uint64_t number, FoundFeed& feed) {
        const bool may_be_a_feed = !feed.older_marker && !feed.copies.empty() &&
                                   tree_.lacks(keys::segments(number)) &&
                                   tree_.lacks(keys::marker_table);
        if (!feed.marker && !may_be_a_feed && !has_sound_head(number, feed)) {
            return;
        }
        TipMarker marker = feed.marker.value_or(TipMarker{});
        if (!feed.marker) {
            marker.number = number;
            marker.name = fmt::format("salvaged-{}", number);
            feed.marker_is_older = true;
        }
        fit_marker(marker, feed);
        std::ranges::move(assemble_feed(staging_, marker, feed, journal_.loose_events),
                          std::back_inserter(staged_.verdict.notes));
        if (!feed.marker) {
            return;
        }
        if (feed.marker_is_older) {
            recount(staging_.transaction(), marker);
            marker.first_appended =
                marker.first_appended == Id{} ? marker.first : marker.first_appended;
            report(describe_record(keys::marker(marker.name)) +
                       " is lost: the copy has settings that it once had, and trimmed events may "
                       "be back",
                   marker.name);
        }
        if (feed.marker_is_older ||
            (marker.settings.keep_unconsumed && may_lack_consumer(marker))) {
            suspend_removal(marker);
        }
        save(staging_.transaction(), keys::marker(marker.name), marker);
    }

    bool may_lack_consumer(const TipMarker& marker) const {
        return has_damaged_consumer_ || tree_.lacks(keys::cursors(marker.name)) ||
               tree_.lacks(keys::groups(marker.number));
    }

    /// An outdated setting, or the loss of a consumer that held it back, would have the copy remove
    /// the events that were just recovered.
    void suspend_removal(TipMarker& marker) {
        Settings& settings = marker.settings;
        const Settings found = settings;
        settings.max_events = settings.max_bytes = std::nullopt;
        settings.max_age = settings.tombstone_age = std::nullopt;
        settings.compact = false;
        if (settings != found) {
            report(fmt::format("the feed {} has no retention or compaction in the copy, since its "
                               "settings or consumers are in doubt. Check those, and configure it "
                               "again. The settings found were {}",
                               quote(marker.name), to_json(found)),
                   marker.name);
        }
    }

    void report_holes() {
        std::vector<std::string_view> kinds;
        for (const auto& [table, name] : kinds_of_record) {
            if (tree_.lacks(table)) {
                kinds.push_back(name);
            }
        }
        if (!kinds.empty()) {
            report(fmt::format(
                "the pages that are lost may have held other records of these kinds: {}",
                fmt::join(kinds, ", ")));
        }
    }

    const std::string_view file_;
    const std::optional<PinnedCommit>& pinned_;
    const FoundTree tree_;
    NewFile& staging_;
    const ProgressReporter& progress_;
    Staged staged_;
    std::map<std::uint64_t, FoundFeed> feeds_;
    std::optional<GenerationRecord> generation_;
    FoundJournal journal_;
    std::set<Id> dropped_tips_;
    bool is_torn_ = false;
    bool free_pages_are_unsafe_ = false;
    bool has_damaged_consumer_ = false;
};

} // namespace

Staged stage_remains(std::string_view file, const std::optional<PinnedCommit>& pinned,
                     NewFile& staging, const ProgressReporter& progress) {
    return Stager{file, pinned, staging, progress}.run();
}

} // namespace feedlog
