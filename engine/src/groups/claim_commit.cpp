#include "groups/claim_commit.hpp"

#include "groups/group_editor.hpp"
#include "tables/segment_ref.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// Workers that looked at the same time have found the same events. This much more lets each of
/// them leave one commit with events of its own.
constexpr std::size_t locked_filter_bytes = 64 << 10;

/// New flights get one such part of a full file's reserve. Moving them later takes more pages.
constexpr std::uint64_t reserve_parts = 4;

/// Whether the event may be what kills its workers. It then gets a claim to itself, which settles
/// that. One expiry is most often an ordinary crash, and is no cause to give up batching.
bool is_suspect(const PendingEntry& flight, std::uint32_t max_attempts) {
    return flight.expiries > 1 || (flight.expiries == 1 && flight.attempts + 1 >= max_attempts);
}

/// It chooses first and writes afterwards, so that a refusal leaves nothing half done.
class ClaimCommit {
public:
    ClaimCommit(WriteContext& write, const Group& group, ClaimScan search,
                const ClaimOptions& options, std::size_t max_due)
        : write_{write}, editor_{write, group}, search_{std::move(search)}, options_{options},
          max_due_{max_due}, finder_{write.transaction(), editor_.marker()},
          position_{editor_.state().position} {}

    Claim run() {
        search_.follow(editor_.transaction(), editor_.marker(), editor_.state());
        if (choose_due()) {
            choose_new();
        }
        admit_new();
        Claim claim = describe();
        store(claim);
        return claim;
    }

private:
    struct Choice {
        Id id;
        std::string_view json;
        std::optional<PendingEntry> flight;
    };

    bool has_room_for(std::string_view json) {
        const bool is_first = bytes_ == 0;
        bytes_ += json.size() + 1;
        return is_first || bytes_ < options_.max_bytes;
    }

    /// Returns whether it has seen all that are due, and new events may join them.
    bool choose_due() {
        const Txn& transaction = editor_.transaction();
        const GroupState& state = editor_.state();
        const std::uint32_t max_attempts = search_.terms().max_attempts;
        std::size_t seen = 0;
        for (auto entry = DueEntry::first_from(transaction, state, {});
             entry && entry->due_ms <= to_ms(editor_.now());
             entry = entry->next(transaction, state)) {
            if (chosen_.size() == options_.limit || seen++ == max_due_) {
                return false;
            }
            PendingEvent held{entry->id, PendingEntry::read(transaction, state, entry->id)};
            held.flight = editor_.flights().after_expiry(held, max_attempts);
            const auto json = finder_.find(held.id);
            if (!json) {
                missing_.push_back(held);
            } else if (!has_room_for(*json)) {
                return false;
            } else if (held.flight.attempts >= max_attempts) {
                exhausted_.push_back(held);
            } else if (is_suspect(held.flight, max_attempts)) {
                if (chosen_.empty()) {
                    chosen_.push_back({held.id, *json, held.flight});
                }
                return false;
            } else {
                chosen_.push_back({held.id, *json, held.flight});
            }
        }
        return true;
    }

    void choose_new() {
        search_.advance(editor_.transaction(), editor_.marker(), options_.limit - chosen_.size(),
                        search_.filter().empty() ? options_.max_bytes : locked_filter_bytes);
        for (const Id id : search_.matches()) {
            const auto json = finder_.find(id);
            if (json && (chosen_.size() == options_.limit || !has_room_for(*json))) {
                return;
            }
            if (json) {
                chosen_.push_back({id, *json, std::nullopt});
                ++new_events_;
            }
            position_ = id;
        }
        position_ = search_.reached();
    }

    /// A full file must not keep a group from the work that frees room: its flights that are due,
    /// or one event at a time, whatever other groups have taken of the reserve.
    void admit_new() try {
        const GroupState& state = editor_.state();
        if (new_events_ > (state.pending + state.parked == 0 ? 1U : 0U)) {
            write_.space().admit_to_reserve(new_events_ * pending_entry_bytes, reserve_parts);
        }
    } catch (const Error&) {
        chosen_.resize(chosen_.size() - new_events_);
        if (chosen_.empty() && exhausted_.empty() && missing_.empty()) {
            throw;
        }
        position_ = editor_.state().position;
    }

    Claim describe() {
        std::ranges::sort(chosen_, {}, &Choice::id);
        Claim claim{.until = editor_.now() + options_.lease};
        BatchBuilder events;
        for (const Choice& choice : chosen_) {
            events.add(choice.json);
            claim.attempts.push_back(choice.flight.value_or(PendingEntry{}).attempts + 1);
        }
        claim.events = events.finish();
        return claim;
    }

    void store(Claim& claim) {
        PendingTable& flights = editor_.flights();
        for (const PendingEvent& held : missing_) {
            flights.note_taken(held.flight);
            editor_.write_off(held);
        }
        for (const PendingEvent& held : exhausted_) {
            flights.note_taken(held.flight);
            editor_.give_up(held, search_.terms(),
                            held.flight.claim == 0
                                ? "maxAttempts was lowered while it waited for another attempt"
                                : "its claim expired with no ack or nack");
        }
        const std::uint64_t number = chosen_.empty() ? 0 : write_.next_version(editor_.now());
        for (std::size_t index = 0; index < chosen_.size(); ++index) {
            const Choice& choice = chosen_[index];
            if (choice.flight) {
                flights.note_taken(*choice.flight);
                flights.remove({choice.id, *choice.flight});
            }
            PendingEntry flight = choice.flight.value_or(PendingEntry{});
            flight.due_ms = to_ms(claim.until);
            flight.claim = number;
            flight.attempts = claim.attempts[index];
            flights.add(choice.id, flight);
        }
        claim.token = chosen_.empty() ? "" : claim_token(number);
        editor_.state().position = position_;
        editor_.save();
    }

    WriteContext& write_;
    GroupEditor editor_;
    ClaimScan search_;
    const ClaimOptions& options_;
    std::size_t max_due_;
    EventFinder finder_;
    Id position_;
    std::vector<Choice> chosen_;
    std::vector<PendingEvent> exhausted_;
    std::vector<PendingEvent> missing_;
    std::size_t new_events_ = 0;
    std::size_t bytes_ = 0;
};

} // namespace

Claim commit_claim(WriteContext& write, const Group& group, ClaimScan search,
                   const ClaimOptions& options, std::size_t max_due) {
    return ClaimCommit{write, group, std::move(search), options, max_due}.run();
}

} // namespace feedlog
