#include "groups/claim_commit.hpp"

#include "base/invariant.hpp"
#include "event/batch_builder.hpp"
#include "groups/group_editor.hpp"
#include "storage/keys.hpp"
#include "tables/lanes.hpp"
#include "tables/reading.hpp"

#include <algorithm>

// This is where claims expire. A new claim first takes the pending entries that are due, because
// their lease or their nack delay has ended, and then new events after the group's position. An
// expired entry with no attempts left is dead-lettered or parked instead.

namespace feedlog {

namespace {

/// How much a filtered claim may scan under the write lock. Workers that scanned at the same time
/// have found the same events, and this lets the later ones find others in the same commit.
constexpr std::size_t locked_filter_bytes = 64 << 10;

/// New pending entries may use a quarter of a full file's reserve. The rest is left for updating
/// them, which takes more pages.
constexpr std::uint64_t reserve_parts = 4;

/// Whether the event may be what crashes its workers. It then gets a claim of its own, so that the
/// next expiry is known to be its fault. A single expiry is usually an unrelated crash, and is no
/// reason to stop batching.
bool is_suspect(const PendingEntry& entry, std::uint32_t max_attempts) {
    return entry.expiries > 1 || (entry.expiries == 1 && entry.attempts + 1 >= max_attempts);
}

/// Builds one claim. It chooses all events before it writes, so that a refusal leaves nothing half
/// done.
class ClaimCommit {
public:
    ClaimCommit(WriteContext& write, const Group& group, ClaimScan scan,
                const ClaimOptions& options, std::size_t max_due)
        : write_{write}, editor_{write, group}, scan_{std::move(scan)}, options_{options},
          max_due_{max_due}, finder_{write.transaction(), editor_.marker()},
          position_{editor_.state().position}, lanes_{write.transaction(), editor_.state()} {}

    Claim run() {
        editor_.pending_table().follow_clock(editor_.now());
        scan_.follow(editor_.transaction(), editor_.marker(), editor_.state());
        const bool has_all_due = choose_due();
        const Lanes lanes_of_due = lanes_;
        if (has_all_due) {
            choose_new();
        }
        if (!admit_new()) {
            lanes_ = lanes_of_due;
        }
        FEEDLOG_ASSERT(chosen_.size() <= options_.limit);
        Claim claim = describe();
        store(claim);
        return claim;
    }

private:
    struct Choice {
        Id id;
        std::string json;
        std::optional<PendingEntry> entry;
        std::uint64_t lane = 0; ///< For an event with no entry yet.
    };

    bool has_room_for(std::string_view json) {
        const bool is_first = bytes_ == 0;
        bytes_ += json.size() + 1;
        return is_first || bytes_ < options_.max_bytes;
    }

    /// Chooses among the due entries. Returns whether it saw them all, so that new events may be
    /// added.
    bool choose_due() {
        const Txn& transaction = editor_.transaction();
        const GroupState& state = editor_.state();
        const std::uint32_t max_attempts = scan_.settings().max_attempts;
        std::size_t seen = 0;
        for (auto entry = DueEntry::first_from(transaction, state, {});
             entry && entry->due_ms <= to_ms(editor_.now());
             entry = entry->next(transaction, state)) {
            if (chosen_.size() == options_.limit || seen++ == max_due_) {
                return false;
            }
            PendingEvent held{entry->id, PendingEntry::read(transaction, state, entry->id)};
            if (held.entry.done) {
                if (!choose_next_in_lane(held)) {
                    return false;
                }
                continue;
            }
            held.entry = editor_.pending_table().after_expiry(held, max_attempts);
            const auto json = finder_.find(held.id);
            if (!json) {
                missing_.push_back(held);
            } else if (!has_room_for(*json)) {
                return false;
            } else if (held.entry.attempts >= max_attempts) {
                exhausted_.push_back(held);
            } else if (is_suspect(held.entry, max_attempts)) {
                if (chosen_.empty()) {
                    chosen_.push_back({held.id, std::string{*json}, held.entry});
                }
                return false;
            } else {
                chosen_.push_back({held.id, std::string{*json}, held.entry});
            }
        }
        return true;
    }

    /// Makes the next event of a lane its head. Returns false if the claim has no room for it.
    bool choose_next_in_lane(const PendingEvent& done) {
        const std::uint64_t number = done.entry.lane;
        std::optional<Lane>& lane = lanes_[number];
        if (!lane) {
            throw damaged_record(keys::lane(editor_.state().number, number));
        }
        const auto next =
            next_in_lane(editor_.transaction(), editor_.marker(), scan_.filter(), number, *lane);
        if (next && !has_room_for(next->json)) {
            return false;
        }
        done_.push_back(done);
        if (!next) {
            lane.reset();
            return true;
        }
        chosen_.push_back({next->id, next->json, std::nullopt, number});
        lane->head = next->id;
        // The count can be off once the group's filter has changed.
        lane->waiting = next->id == lane->last ? 0 : std::max<std::uint64_t>(lane->waiting, 1) - 1;
        return true;
    }

    void choose_new() {
        std::size_t wanted = options_.limit - chosen_.size();
        const std::size_t max_bytes =
            scan_.filter().empty() ? options_.max_bytes : locked_filter_bytes;
        // Matches that have to wait for their subjects leave room for more.
        for (std::size_t scanned = 0;; wanted = max_claim_events) {
            scanned += scan_.advance(editor_.transaction(), editor_.marker(), wanted, max_bytes);
            if (!std::ranges::all_of(scan_.matches(), [&](Id id) { return pass(id); })) {
                return;
            }
            position_ = scan_.reached();
            scan_.forget_matches();
            if (!scan_.settings().ordered || chosen_.size() == options_.limit ||
                position_ >= editor_.marker().tip || scanned >= slice_bytes) {
                return;
            }
        }
    }

    /// Chooses a new event, or has it wait in its lane. Returns false if the claim is full.
    bool pass(Id id) {
        const auto json = finder_.find(id);
        const std::uint64_t number = json && scan_.settings().ordered ? lane_of(*json) : 0;
        if (number != 0 && lanes_[number]) {
            lanes_[number]->last = id;
            ++lanes_[number]->waiting;
        } else if (json) {
            if (chosen_.size() == options_.limit || !has_room_for(*json)) {
                return false;
            }
            chosen_.push_back({id, std::string{*json}, std::nullopt, number});
            ++new_events_;
            if (number != 0) {
                lanes_[number] = Lane{id, id};
            }
        }
        position_ = id;
        return true;
    }

    /// Reserves space for the new pending entries, or drops the new events and returns false. Even
    /// on a full file a group can take its due entries, or one new event if it has none pending or
    /// parked, since acks are what lets retention free space.
    bool admit_new() try {
        const GroupState& state = editor_.state();
        if (new_events_ > (state.pending + state.parked == 0 ? 1U : 0U)) {
            write_.space().admit_to_reserve(new_events_ * pending_entry_bytes, reserve_parts);
        }
        return true;
    } catch (const Error&) {
        chosen_.resize(chosen_.size() - new_events_);
        if (chosen_.empty() && exhausted_.empty() && missing_.empty() && done_.empty()) {
            throw;
        }
        position_ = editor_.state().position;
        return false;
    }

    Claim describe() {
        std::ranges::sort(chosen_, {}, &Choice::id);
        Claim claim{.until = editor_.now() + options_.lease};
        Batch::Contents events;
        for (const Choice& choice : chosen_) {
            add_event(events, choice.json);
            claim.attempts.push_back(choice.entry.value_or(PendingEntry{}).attempts + 1);
        }
        claim.events = Batch{std::move(events)};
        return claim;
    }

    void store(Claim& claim) {
        PendingTable& pending_table = editor_.pending_table();
        lanes_.save(editor_.transaction(), editor_.state());
        for (const PendingEvent& held : done_) {
            pending_table.remove(held);
        }
        for (const PendingEvent& held : missing_) {
            pending_table.note_taken(held.entry);
            editor_.remove_lost(held);
        }
        for (const PendingEvent& held : exhausted_) {
            pending_table.note_taken(held.entry);
            editor_.give_up(held, scan_.settings(),
                            held.entry.claim == 0
                                ? "maxAttempts was lowered while it waited for another attempt"
                                : "its claim expired with no ack or nack");
        }
        const std::uint64_t number = chosen_.empty() ? 0 : write_.next_version(editor_.now());
        for (std::size_t index = 0; index < chosen_.size(); ++index) {
            const Choice& choice = chosen_[index];
            if (choice.entry) {
                pending_table.note_taken(*choice.entry);
                pending_table.remove({choice.id, *choice.entry});
            }
            // A new event lies between the group's old position and its new one, or has waited.
            FEEDLOG_ASSERT(choice.entry || choice.lane != 0 ||
                           (editor_.state().position < choice.id && choice.id <= position_));
            PendingEntry entry = choice.entry.value_or(PendingEntry{.lane = choice.lane});
            entry.start_ms = to_ms(editor_.now());
            entry.due_ms = to_ms(claim.until);
            entry.claim = number;
            entry.attempts = claim.attempts[index];
            pending_table.add(choice.id, entry);
        }
        claim.token = chosen_.empty() ? "" : claim_token(number);
        editor_.state().position = position_;
        editor_.save();
    }

    WriteContext& write_;
    GroupEditor editor_;
    ClaimScan scan_;
    const ClaimOptions& options_;
    std::size_t max_due_;
    EventFinder finder_;
    Id position_;
    Lanes lanes_;
    std::vector<Choice> chosen_;
    std::vector<PendingEvent> done_;
    std::vector<PendingEvent> exhausted_;
    std::vector<PendingEvent> missing_;
    std::size_t new_events_ = 0;
    std::size_t bytes_ = 0;
};

} // namespace

Claim commit_claim(WriteContext& write, const Group& group, ClaimScan scan,
                   const ClaimOptions& options, std::size_t max_due) {
    return ClaimCommit{write, group, std::move(scan), options, max_due}.run();
}

} // namespace feedlog
