#include "maintenance/verifier.hpp"

#include "internal/id_order.hpp"
#include "maintenance/feed_verifier.hpp"
#include "maintenance/group_verifier.hpp"
#include "maintenance/schedule_verifier.hpp"
#include "maintenance/subscription_verifier.hpp"
#include "storage/file_record.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/dedup_index.hpp"
#include "tables/segment.hpp"
#include "tables/subject_index.hpp"

#include <feedlog/text.hpp>
#include <feedlog/units.hpp>

#include <fmt/format.h>

#include <map>
#include <set>

namespace feedlog {

namespace {

bool is_valid_name(std::string_view name) {
    try {
        check_name("feed", name);
        return true;
    } catch (const Error&) {
        return false;
    }
}

/// Versions follow the clock, so that a restored file repeats none. While they are ahead of it they
/// only count, and the backup must then skip those that its original may still use.
void part_from_original(Counters& backup) {
    constexpr std::uint64_t skipped_versions = std::uint64_t{1} << 32U;
    ++backup.restores;
    backup.version += is_ahead(backup.version / 1000, system_time()) ? skipped_versions : 0;
}

/// Walks the records in key order. The copy is written in that order too, which fills its pages.
class Verifier {
public:
    Verifier(const Txn& transaction, const VerifyOptions& options, const Control& control)
        : strict_{options.strict}, keeps_running_{options.keeps_subscriptions_running},
          is_backup_{options.is_backup},
          context_{transaction, options.copy, ProgressReporter{control},
                   [this](Damage damage) { report(std::move(damage)); }} {}

    Verdict run() {
        const Txn& transaction = context_.transaction;
        context_.progress.expect(transaction.live_bytes());
        transaction.walk("", [&](Record record) {
            visit(record);
            return true;
        });
        finish_feeds_through(UINT64_MAX);
        adopt_requests();
        if (damaged_segments_ > 0 && verdict_.damage.empty()) {
            report({"a segment that no feed needs is damaged"});
        }
        check_file_records();
        return std::move(verdict_);
    }

private:
    void report(Damage damage) {
        if (strict_) {
            throw Error{ErrorCode::damaged,
                        damage.message + "; run `feedlog verify --repair`, or --salvage"};
        }
        verdict_.damage.push_back(std::move(damage));
    }

    template <class T>
    void copy(std::string_view key, const T& value) const {
        if (context_.copy) {
            save(context_.copy->transaction(), key, value);
        }
    }

    void visit(Record record) {
        context_.progress.advance(record.key.size() + record.value.size());
        if (record.key.starts_with(keys::segment_table)) {
            visit_segment(record);
        } else if (keys::is_in_index(record.key)) {
            // A copy gets a new index, so damage to this one need not stop it.
            if (!strict_ && !unseal(record)) {
                report({damaged_record(record.key).what()});
            }
        } else if (const auto bytes = unseal(record); !bytes) {
            note_damaged(record);
        } else if (belongs_in_copy(record) && context_.copy) {
            if (record.key > keys::segment_table) {
                finish_feeds_through(UINT64_MAX);
            }
            save_bytes(context_.copy->transaction(), record.key,
                       record.key.starts_with(keys::dedup_table) ? with_digests(*bytes)
                                                                 : std::string{*bytes});
        }
    }

    /// Not even the key of a damaged segment can be trusted. Its feed will notice the hole.
    void visit_segment(Record record) {
        const auto segment = Segment::decode(record);
        const std::uint64_t number = keys::number_in(record.key, 0);
        if (!segment) {
            ++damaged_segments_;
        } else if (!garbage_.contains(number)) {
            if (!feed_ || feed_->stored().number != number) {
                finish_feeds_through(number - 1);
                const auto marker = markers_.extract(number);
                feed_.emplace(context_,
                              marker ? TipMarker::decode(marker.mapped()) : adopt(record.key));
                adopted_ = marker.empty();
            }
            feed_->visit(*segment);
        }
    }

    void note_damaged(Record record) {
        Damage damage{.message = damaged_record(record.key).what()};
        if (const auto name = record.key.substr(1);
            record.key.starts_with(keys::marker_table) && is_valid_name(name)) {
            // One flipped bit seldom hits the number, so it is the best clue to the feed's
            // segments.
            std::uint64_t number = 0;
            FieldReader{record.value}(number);
            damaged_markers_[number] = damage.feed = name;
        }
        report(std::move(damage));
    }

    /// Checks a record whose checksum holds against the others. Returns whether to copy it as it
    /// is.
    bool belongs_in_copy(Record record) {
        const std::string_view table = record.key.substr(0, 1);
        if (table == keys::garbage_table) {
            garbage_.insert(keys::number_in(record.key, 0));
            return false;
        }
        if (table == keys::mirror_table || table == keys::subscription_table) {
            return verify_subscription(context_, record, keeps_running_);
        }
        if (table == keys::dedup_table || table == keys::producer_table ||
            table == keys::producer_use_table || table == keys::discarded_table) {
            return !garbage_.contains(keys::number_in(record.key, 0));
        }
        if (table == keys::request_index_table || table == keys::request_table) {
            return !garbage_.contains(keys::number_in(record.key, 0)) && schedule_.visit(record);
        }
        if (GroupVerifier::covers(record.key)) {
            return groups_.visit(record, garbage_,
                                 markers_.contains(keys::number_in(record.key, 0)));
        }
        if (table == keys::marker_table) {
            const TipMarker marker = TipMarker::decode(record);
            if (!markers_.emplace(marker.number, record).second) {
                report(
                    {"the feed " + quote(marker.name) + " has the number of another", marker.name});
                return false;
            }
        } else if (table == keys::upkeep_table || record.key == keys::scrub ||
                   record.key == keys::damage) {
            // Each feed's entry is checked and copied along with the feed. A copy needs no scrub,
            // and has no damage.
            return false;
        } else if (table == keys::due_table) {
            schedule_.visit_due(record);
            return false;
        } else if (record.key == keys::counters) {
            counters_ = decode<Counters>(record);
            if (is_backup_) {
                part_from_original(*counters_);
            }
            copy(keys::counters, *counters_);
            return false;
        } else if (record.key == keys::file) {
            has_file_record_ = true;
            // The copy's segments are written in the current format.
            auto file = decode<FileRecord>(record);
            file.version = format_version;
            copy(keys::file, file);
            return false;
        }
        return true;
    }

    std::string name_for_orphans(std::uint64_t number) const {
        const auto named = damaged_markers_.find(number);
        return named == damaged_markers_.end() ? fmt::format("salvaged-{}", number) : named->second;
    }

    /// Makes feeds for requests that have neither a marker nor a segment.
    void adopt_requests() {
        while (const auto number = schedule_.unfinished_feed()) {
            TipMarker marker;
            marker.number = *number;
            marker.name = name_for_orphans(*number);
            report({"scheduled events have no tip marker: a salvage puts them in the feed " +
                        quote(marker.name) + ", with no settings",
                    marker.name});
            feed_.emplace(context_, marker);
            adopted_ = true;
            finish_feed();
        }
    }

    /// Makes a marker for segments that have none.
    TipMarker adopt(std::string_view first_key) {
        TipMarker marker;
        marker.number = keys::number_in(first_key, 0);
        context_.transaction.walk(first_key, [&](Record record) {
            const auto head = SegmentHead::decode(record);
            if (head && keys::number_in(record.key, 0) != marker.number) {
                return false;
            }
            if (head) {
                marker.base = marker.tip == Id{} ? head->after : marker.base;
                marker.first = marker.count == 0 ? head->first : marker.first;
                marker.tip = head->through;
                marker.count += head->count;
                marker.bytes += head->bytes;
                marker.compression.saved_bytes += head->saved_bytes;
            }
            return true;
        });
        marker.name = name_for_orphans(marker.number);
        marker.appended = marker.count;
        marker.horizon = marker.base;
        marker.removed_through = marker.tip;
        report(
            {fmt::format("{} events have no tip marker: a salvage puts them in the feed {}, with "
                         "no settings, and those through {} may have been trimmed",
                         marker.count, quote(marker.name), to_string(keys::id_in(first_key))),
             marker.name});
        return marker;
    }

    /// Ends the feed under way, and those up to this number that have no sound segment.
    void finish_feeds_through(std::uint64_t number) {
        if (feed_) {
            finish_feed();
        }
        while (!markers_.empty() && markers_.begin()->first <= number) {
            feed_.emplace(context_, TipMarker::decode(markers_.extract(markers_.begin()).mapped()));
            finish_feed();
        }
    }

    void finish_feed() {
        const Txn& transaction = context_.transaction;
        const TipMarker stored = feed_->stored();
        TipMarker found = feed_->finish();
        schedule_.finish_feed(found, adopted_);
        const std::string& name = stored.name;
        feed_.reset();
        verdict_.feeds += 1;
        verdict_.events += found.count;
        needed_.clock = std::max({needed_.clock, found.tip, found.earlier_tip});
        needed_.serial = std::max(needed_.serial, found.number);
        needed_.restores = std::max(needed_.restores, found.restores);

        if (stored.upkeep_ms) {
            const std::string key = keys::upkeep_entry(*stored.upkeep_ms, name);
            if (!transaction.first_in(key)) {
                report({"the feed " + quote(name) + " is missing from the upkeep queue", name});
            }
            copy(key, NoFields{});
        }
        if (context_.copy) {
            for (discard_index(found); index_is_due(found);) {
                update_index(context_.copy->transaction(), found, nullptr);
            }
        }
        if (std::exchange(adopted_, false) || found != stored) {
            copy(keys::marker(name), found);
        }
    }

    void check_file_records() {
        needed_.serial = std::max(needed_.serial, groups_.highest_number());
        if (!has_file_record_) {
            report({"the file's own record is lost: a salvage gets a new UUID and no size cap"});
            copy(keys::file, FileRecord::fresh(Durability::disk));
        }
        if (!counters_ || counters_->clock < needed_.clock || counters_->serial < needed_.serial) {
            report({"the file's id clock is lost, or is behind its feeds"});
            if (!counters_) {
                report({"whether the file had tokens is unknown, so a server on a salvage asks for "
                        "one: run `feedlog token create` there"});
            }
            needed_.token_revision = counters_ ? counters_->token_revision : 1;
            copy(keys::counters, needed_);
        }
    }

    const bool strict_;
    const bool keeps_running_;
    const bool is_backup_;
    const VerifyContext context_;
    ScheduleVerifier schedule_{context_};
    GroupVerifier groups_{context_};
    Verdict verdict_;
    std::map<std::uint64_t, Record> markers_; ///< Of the feeds that are still to come.
    std::optional<FeedVerifier> feed_;
    bool adopted_ = false;
    std::uint64_t damaged_segments_ = 0;
    std::map<std::uint64_t, std::string> damaged_markers_;
    std::set<std::uint64_t> garbage_;
    std::optional<Counters> counters_;
    Counters needed_;
    bool has_file_record_ = false;
};

} // namespace

Verdict verify_records(const Txn& transaction, const VerifyOptions& options,
                       const Control& control) {
    return Verifier{transaction, options, control}.run();
}

} // namespace feedlog
