#include "file/survey.hpp"

#include "event/id_order.hpp"
#include "file/feed_survey.hpp"
#include "storage/file_record.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "storage/segment.hpp"

#include <feedlog/text.hpp>

#include <fmt/core.h>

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

/// It goes in key order, and so does the copy, whose pages are then full.
class Survey {
public:
    Survey(const Txn& transaction, const SurveyOptions& options, const Control& control)
        : strict_{options.strict}, context_{transaction, options.copy, Tracker{control},
                                            [this](Damage damage) { report(std::move(damage)); }} {}

    Verdict run() {
        const Txn& transaction = context_.transaction;
        context_.tracker.expect(transaction.live_bytes());
        visit_records("", keys::segment_table);
        find_feeds_without_marker();
        for (const auto& [number, name] : feeds_) {
            visit_feed(number, name);
        }
        visit_records(keys::after_segment_table, std::nullopt);
        check_file_records();
        return std::move(verdict_);
    }

private:
    void report(Damage damage) {
        if (strict_) {
            throw Error{ErrorCode::damaged,
                        damage.message + "; `feedlog verify --salvage` copies what is sound"};
        }
        verdict_.damage.push_back(std::move(damage));
    }

    template <class T>
    void copy(std::string_view key, const T& value) const {
        if (context_.copy) {
            save(context_.copy->transaction(), key, value);
        }
    }

    void visit_records(std::string_view from, std::optional<std::string_view> until) {
        const Txn& transaction = context_.transaction;
        for (auto record = transaction.first_from(from, "");
             record && !(until && record->key >= until);
             record = transaction.first_from(keys::just_after(record->key), "")) {
            context_.tracker.advance(record->key.size() + record->value.size());
            if (!unseal(*record)) {
                note_damaged(*record);
            } else if (belongs_in_copy(*record) && context_.copy) {
                const auto value =
                    context_.copy->transaction().put(record->key, record->value.size());
                record->value.copy(value.data(), value.size());
            }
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

    /// Takes note of a sound record.
    bool belongs_in_copy(Record record) {
        const std::string_view table = record.key.substr(0, 1);
        if (table == keys::garbage_table) {
            garbage_.insert(keys::number_in(record.key, 0));
            return false;
        }
        if (table == keys::origin_table) {
            return !garbage_.contains(keys::number_in(record.key, 0));
        }
        if (table == keys::marker_table) {
            const Marker marker = Marker::decode(record);
            if (!feeds_.emplace(marker.number, marker.name).second) {
                report(
                    {"the feed " + quote(marker.name) + " has the number of another", marker.name});
                return false;
            }
        } else if (table == keys::agenda_table) {
            // Each feed's entry is checked and copied along with the feed.
            return false;
        } else if (record.key == keys::counters) {
            counters_ = decode<Counters>(record);
        } else if (record.key == keys::file) {
            has_file_record_ = true;
        }
        return true;
    }

    void find_feeds_without_marker() {
        const Txn& transaction = context_.transaction;
        for (auto record = transaction.first_in(keys::segment_table); record;) {
            const std::uint64_t number = keys::number_in(record->key, 0);
            std::string next = keys::just_after(keys::segment(number, greatest_id));
            if (!feeds_.contains(number) && !garbage_.contains(number)) {
                adopt(number);
            }
            record = transaction.first_from(std::max(next, keys::just_after(record->key)),
                                            keys::segment_table);
        }
    }

    /// Makes a marker for segments that have none. They hold all but the feed's settings.
    void adopt(std::uint64_t number) {
        Marker marker;
        marker.number = number;
        const Txn& transaction = context_.transaction;
        const std::string prefix = keys::segments(number);
        for (auto record = transaction.first_in(prefix); record;
             record = transaction.first_from(keys::just_after(record->key), prefix)) {
            if (const auto head = SegmentHead::decode(*record)) {
                marker.base = marker.tip == Id{} ? head->after : marker.base;
                marker.first = marker.count == 0 ? head->first : marker.first;
                marker.tip = head->through;
                marker.count += head->count;
                marker.bytes += head->bytes;
            }
        }
        if (marker.tip == Id{}) {
            report({"a damaged segment belongs to no feed"});
            return;
        }
        const auto named = damaged_markers_.find(number);
        marker.name =
            named == damaged_markers_.end() ? fmt::format("salvaged-{}", number) : named->second;
        marker.horizon = marker.base;
        marker.removed_through = marker.tip;
        report(
            {fmt::format("{} events have no tip marker: a salvage puts them in the feed {}, with "
                         "no settings",
                         marker.count, quote(marker.name)),
             marker.name});
        feeds_.emplace(number, marker.name);
        adopted_.emplace(number, std::move(marker));
    }

    void visit_feed(std::uint64_t number, const std::string& name) {
        const Txn& transaction = context_.transaction;
        const bool adopted = adopted_.contains(number);
        const Marker stored = adopted ? adopted_.at(number) : Marker::read(transaction, name);
        const Marker found = survey_feed(context_, stored);
        verdict_.feeds += 1;
        verdict_.events += found.count;
        needed_.clock = std::max({needed_.clock, found.tip, found.earlier_tip});
        needed_.serial = std::max(needed_.serial, number);

        if (stored.agenda_ms) {
            const std::string key = keys::agenda(*stored.agenda_ms, name);
            if (!transaction.first_in(key)) {
                report({"the feed " + quote(name) + " is missing from the agenda of upkeep", name});
            }
            copy(key, NoFields{});
        }
        if (adopted || found != stored) {
            copy(keys::marker(name), found);
        }
    }

    void check_file_records() {
        if (!has_file_record_) {
            report({"the file's own record is lost: a salvage gets a new UUID and no size cap"});
            copy(keys::file, FileRecord::fresh(Durability::disk));
        }
        if (!counters_ || counters_->clock < needed_.clock || counters_->serial < needed_.serial) {
            report({"the file's id clock is lost, or is behind its feeds"});
            copy(keys::counters, needed_);
        }
    }

    const bool strict_;
    const SurveyContext context_;
    Verdict verdict_;
    std::map<std::uint64_t, std::string> feeds_;
    std::map<std::uint64_t, std::string> damaged_markers_;
    std::map<std::uint64_t, Marker> adopted_;
    std::set<std::uint64_t> garbage_;
    std::optional<Counters> counters_;
    Counters needed_;
    bool has_file_record_ = false;
};

} // namespace

Verdict survey(const Txn& transaction, const SurveyOptions& options, const Control& control) {
    return Survey{transaction, options, control}.run();
}

} // namespace feedlog
