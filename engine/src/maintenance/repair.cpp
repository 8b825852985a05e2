// Repair in place, in short commits beside other writers.

#include "base/progress_reporter.hpp"
#include "leases/expiry.hpp"
#include "maintenance/file_check.hpp"
#include "storage/keys.hpp"
#include "store/indexing.hpp"
#include "tables/group_records.hpp"
#include "tables/lookup.hpp"
#include "tables/producers.hpp"
#include "tables/scheduled_request.hpp"
#include "tables/subject_index.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

/// Whether other records tell what this one holds, or it can be done without.
bool is_dispensable(std::string_view key) {
    const std::array tables{keys::upkeep_table,        keys::due_table,          keys::expiry_table,
                            keys::index_table,         keys::producer_use_table, keys::dedup_table,
                            keys::request_index_table, keys::pending_due_table,  keys::claim_table};
    return key == keys::damage || std::ranges::count(tables, key.substr(0, 1)) > 0;
}

/// The keys with no value that a sound record calls for.
std::vector<std::string> entries_of_record(Record record) {
    std::vector<std::string> entries;
    if (record.key.starts_with(keys::marker_table)) {
        const TipMarker marker = TipMarker::decode(record);
        if (marker.upkeep_ms) {
            entries.push_back(keys::upkeep_entry(*marker.upkeep_ms, marker.name));
        }
        if (marker.first_slot) {
            entries.push_back(keys::due(*marker.first_slot, marker.name));
        }
    } else if (record.key.starts_with(keys::lease_table)) {
        entries.push_back(expiry_key_of(record));
    } else if (record.key.starts_with(keys::producer_table)) {
        entries.push_back(use_key_of(record));
    } else if (record.key.starts_with(keys::pending_table)) {
        const auto entry = decode<PendingEntry>(record);
        const std::uint64_t group = keys::number_in(record.key, 0);
        entries.push_back(keys::pending_due(group, entry.due_ms, keys::id_in(record.key)));
        if (entry.claim != 0) {
            entries.push_back(keys::claimed(group, entry.claim, keys::id_in(record.key)));
        }
    }
    return entries;
}

class Repair {
public:
    Repair(const OpenLog& log, const Control& control)
        : log_{log}, control_{control}, progress_{control} {}

    /// Returns what it has done.
    std::vector<std::string> run() && {
        Environment& environment = log_.store().environment();
        environment.request_audit();
        unless_damage_stops(
            [&] { log_.write([](WriteContext& write) { write.transaction().spill(); }); });
        unless_damage_stops([&] {
            change_records(
                [&](Txn& transaction, Record record) { drop_if_damaged(transaction, record); });
            change_records(
                [&](Txn& transaction, Record record) { restore_entries(transaction, record); });
        });
        progress_.expect(log_.read().live_bytes());
        const Verdict found =
            check_file(environment, [&](std::uint64_t bytes) { progress_.advance(bytes); });
        for (const Damage& damage : found.damage) {
            if (damage.after) {
                unless_damage_stops([&] { repair_range(damage.feed, *damage.after); });
            }
        }
        for (const std::string& feed : unindexed_) {
            unless_damage_stops([&] {
                log_.write([&](WriteContext& write) { discard_index(write.edit(feed).marker()); });
                finish_index(log_, feed, control_.stop);
            });
        }
        return {notes_.begin(), notes_.end()};
    }

private:
    /// What is left is for the verdict to name.
    static void unless_damage_stops(const auto& step) try { step(); } catch (const Error& error) {
        if (error.code() != ErrorCode::damaged && error.code() != ErrorCode::not_found) {
            throw;
        }
    }

    /// Shows `change` a copy of each record but the segments, a few hundred in each commit.
    void change_records(const std::function<void(Txn&, Record)>& change) {
        constexpr std::size_t bytes_per_commit = 256 << 10;
        for (std::optional<std::string> next = ""; next; progress_.advance(0)) {
            next = log_.write([&, from = *next](WriteContext& write) {
                std::vector<std::pair<std::string, std::string>> records;
                std::optional<std::string> rest;
                std::size_t bytes = 0;
                walk_readable(write.transaction(), "", from, [&](Record record) {
                    if (record.key.starts_with(keys::segment_table) && belongs_to_key(record)) {
                        rest = keys::token_table;
                    } else if (bytes >= bytes_per_commit && unseal(record)) {
                        rest = record.key;
                    } else {
                        records.emplace_back(record.key, record.value);
                        bytes += sizeof(records.front()) + record.key.size() + record.value.size();
                    }
                    return !rest;
                });
                for (const auto& [key, value] : records) {
                    change(write.transaction(), {key, value});
                }
                return rest;
            });
        }
    }

    void drop_if_damaged(Txn& transaction, Record record) {
        if (unseal(record)) {
            return;
        }
        if (true_key_of(record)) {
            transaction.mend_key(record.key);
        }
        if (record.key == keys::scrub) {
            save(transaction, keys::scrub, ScrubRecord::read(transaction));
        } else if (is_dispensable(record.key)) {
            transaction.erase(record.key);
        } else {
            return;
        }
        if (record.key.starts_with(keys::index_table)) {
            unindexed_numbers_.insert(keys::number_in(record.key, 0));
        } else if (record.key.starts_with(keys::dedup_table)) {
            notes_.insert(
                "damaged deduplication keys are removed, so those events may be repeated");
        } else {
            notes_.insert(describe_record(record.key) + " was damaged, and is rebuilt");
        }
    }

    void restore_entries(Txn& transaction, Record record) {
        if (!unseal(record)) {
            return;
        }
        const auto restore = [&](const std::string& key, const auto& value) {
            if (!find_unchecked(transaction, key)) {
                save(transaction, key, value);
            }
        };
        for (const std::string& key : entries_of_record(record)) {
            restore(key, NoFields{});
        }
        if (record.key.starts_with(keys::request_table)) {
            restore(keys::request_index_entry(keys::number_in(record.key, 0),
                                              keys::key_in_request(record.key)),
                    RequestIndexEntry{keys::slot_in_request(record.key),
                                      decode<ScheduledRequest>(record).count()});
        } else if (record.key.starts_with(keys::marker_table)) {
            if (const auto marker = TipMarker::decode(record);
                unindexed_numbers_.contains(marker.number)) {
                unindexed_.insert(marker.name);
                notes_.insert("the subject index of the feed " + quote(marker.name) +
                              " is rebuilt");
            }
        }
    }

    void repair_range(const std::string& feed, Id after) {
        const auto note = log_.write([&](WriteContext& write) -> std::optional<std::string> {
            FeedEditor& editor = write.edit(feed);
            editor.flush();
            const std::uint64_t number = editor.marker().number;
            const auto hidden = nothing_if_damaged([&] {
                return find_hidden(write.transaction(), keys::segments(number),
                                   keys::segment(number, after));
            });
            if (hidden) {
                write.transaction().mend_key(*hidden);
            }
            try {
                if (const auto ref =
                        SegmentRef::after(write.transaction(), editor.marker(), after)) {
                    ref->segment();
                }
                return std::nullopt;
            } catch (const DamagedRange& range) {
                const std::uint64_t kept = editor.repair(range);
                return fmt::format("the feed {} is repaired after {} and through {}: {} events are "
                                   "kept, and any others there are a gap",
                                   quote(feed), to_string(range.after()),
                                   to_string(range.through()), kept);
            }
        });
        if (note) {
            notes_.insert(*note);
            unindexed_.insert(feed);
        }
    }

    const OpenLog& log_;
    const Control& control_;
    const ProgressReporter progress_;
    std::set<std::string> notes_;
    std::set<std::uint64_t> unindexed_numbers_;
    std::set<std::string> unindexed_;
};

} // namespace

Verdict repair(const Log& log, const Control& control) {
    const OpenLog& open = OpenLog::of(log);
    const std::vector<std::string> notes = Repair{open, control}.run();
    Verdict verdict = verify(log.path(), control);
    verdict.notes.insert(verdict.notes.end(), notes.begin(), notes.end());
    publish_damage(open, verdict.damage);
    return verdict;
}

} // namespace feedlog
