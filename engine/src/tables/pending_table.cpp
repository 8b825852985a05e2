#include "tables/pending_table.hpp"

#include "base/invariant.hpp"
#include "storage/keys.hpp"
#include "tables/lanes.hpp"
#include "tables/lookup.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <charconv>

namespace feedlog {

namespace {

/// No event has this id. In the index by claim, it marks a claim that has lost events to another.
constexpr Id incomplete_mark{};

std::uint64_t claim_in(const std::string& token) {
    std::uint64_t claim = 0;
    if (!token.empty()) {
        std::from_chars(token.data() + 1, token.data() + token.size(), claim);
    }
    if (claim == 0 || claim_token(claim) != token) {
        throw Error{ErrorCode::invalid_argument, quote(token) + " is not the token of a claim"};
    }
    return claim;
}

std::vector<Id> ids_of_claim(const Txn& transaction, std::uint64_t group, std::uint64_t claim,
                             std::size_t limit = SIZE_MAX) {
    std::vector<Id> ids;
    const std::string prefix = keys::claim(group, claim);
    walk_prefix(transaction, prefix, prefix, [&](Record record) {
        decode<NoFields>(record);
        ids.push_back(keys::id_in_pending_index(record.key));
        return ids.size() < limit;
    });
    return ids;
}

} // namespace

std::string claim_token(std::uint64_t claim) {
    // The letter keeps a client from taking it for a number, and rounding it.
    return 'c' + std::to_string(claim);
}

std::optional<std::vector<PendingEvent>> PendingTable::held_by(const ClaimReceipt& receipt) const {
    const std::uint64_t claim = claim_in(receipt.claim);
    std::vector<Id> ids =
        receipt.ids ? *receipt.ids : ids_of_claim(transaction_, state_.number, claim);
    if (!receipt.ids && ids.empty()) {
        return std::nullopt;
    }
    std::ranges::sort(ids);
    ids.erase(std::ranges::unique(ids).begin(), ids.end());
    std::vector<PendingEvent> held;
    for (const Id id : ids) {
        const auto entry = load<PendingEntry>(transaction_, keys::pending_entry(state_.number, id));
        if (!entry || entry->claim != claim) {
            return std::nullopt;
        }
        held.push_back({id, *entry});
    }
    return held;
}

PendingEntry PendingTable::after_expiry(const PendingEvent& held,
                                        std::uint32_t max_attempts) const {
    PendingEntry entry = held.entry;
    if (entry.claim == 0) {
        return entry;
    }
    ++entry.expiries;
    // An `incomplete_mark` sorts first, so no event of a claim that has one counts as the oldest.
    const std::vector<Id> oldest = ids_of_claim(transaction_, state_.number, entry.claim, 2);
    if (oldest.size() < 2) {
        entry.shared_expiries = 0;
    } else if (oldest.front() == held.id && entry.attempts < max_attempts) {
        ++entry.shared_expiries;
    } else {
        --entry.attempts;
    }
    return entry;
}

void PendingTable::count(const PendingEntry& entry, std::int64_t change) {
    if (!entry.gone) {
        std::uint64_t& total = entry.is_parked() ? state_.parked : state_.pending;
        FEEDLOG_ASSERT(change > 0 || total > 0);
        total += static_cast<std::uint64_t>(change);
    }
}

void PendingTable::add(Id id, const PendingEntry& entry) {
    FEEDLOG_ASSERT(entry.claim == 0 ||
                   (!entry.is_parked() && entry.shared_expiries < entry.attempts));
    FEEDLOG_ASSERT(entry.claim != 0 || entry.gone == entry.done);
    feedlog::save(transaction_, keys::pending_entry(state_.number, id), entry);
    feedlog::save(transaction_, keys::pending_due(state_.number, entry.due_ms, id), NoFields{});
    if (entry.claim != 0) {
        feedlog::save(transaction_, keys::claimed(state_.number, entry.claim, id), NoFields{});
    }
    state_.latest_start_ms = std::max(state_.latest_start_ms, entry.start_ms);
    count(entry, 1);
}

void PendingTable::remove(const PendingEvent& held) {
    const auto& [id, entry] = held;
    transaction_.erase(keys::pending_entry(state_.number, id));
    transaction_.erase(keys::pending_due(state_.number, entry.due_ms, id));
    if (entry.claim != 0) {
        transaction_.erase(keys::claimed(state_.number, entry.claim, id));
        shrunk_claims_.try_emplace(entry.claim, false);
    }
    count(entry, -1);
}

void PendingTable::replace(const PendingEvent& held, PendingEntry entry) {
    entry.lane = held.entry.lane;
    remove(held);
    add(held.id, entry);
}

void PendingTable::finish(const PendingEvent& held) {
    if (held.entry.lane != 0) {
        const std::string key = keys::lane(state_.number, held.entry.lane);
        // A claim reports a damaged lane, and retention must get past it.
        const auto lane = nothing_if_damaged([&] { return load<Lane>(transaction_, key); });
        if (!lane || lane->last > held.id) {
            replace(held, {.gone = true, .done = true});
            has_freed_event_ = true;
            return;
        }
        transaction_.erase(key);
    }
    remove(held);
}

void PendingTable::note_taken(const PendingEntry& entry) {
    if (entry.claim != 0) {
        shrunk_claims_[entry.claim] = true;
    }
}

void PendingTable::follow_clock(Time now) {
    if (!is_ahead(state_.latest_start_ms, now)) {
        return;
    }
    for (auto due = DueEntry::first_from(transaction_, state_, {to_ms(now), {}});
         due && due->due_ms != never_ms; due = due->next(transaction_, state_)) {
        const PendingEvent held{due->id, PendingEntry::read(transaction_, state_, due->id)};
        if (is_cut_short(held.entry.start_ms, held.entry.due_ms, now)) {
            PendingEntry entry = held.entry;
            entry.due_ms = entry.start_ms = 0;
            replace(held, entry);
        }
    }
    state_.latest_start_ms = to_ms(now);
}

bool PendingTable::save() {
    FEEDLOG_ASSERT(state_.position >= stored_.position && state_.lost >= stored_.lost);
    for (const auto& [claim, taken] : shrunk_claims_) {
        const std::string mark = keys::claimed(state_.number, claim, incomplete_mark);
        if (!transaction_.first_from(keys::just_after(mark), keys::claim(state_.number, claim))) {
            transaction_.erase(mark);
        } else if (taken) {
            feedlog::save(transaction_, mark, NoFields{});
        }
    }
    if (state_ == stored_) {
        return false;
    }
    state_.save(transaction_);
    return true;
}

} // namespace feedlog
