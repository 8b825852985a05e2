#include "tables/pending_table.hpp"

#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <charconv>

namespace feedlog {

namespace {

/// No event has this id. An entry for it says that a claim has lost events to another.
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
    transaction.walk(prefix, [&](Record record) {
        if (!record.key.starts_with(prefix)) {
            return false;
        }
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
        const auto flight =
            load<PendingEntry>(transaction_, keys::pending_entry(state_.number, id));
        if (!flight || flight->claim != claim) {
            return std::nullopt;
        }
        held.push_back({id, *flight});
    }
    return held;
}

PendingEntry PendingTable::after_expiry(const PendingEvent& held,
                                        std::uint32_t max_attempts) const {
    PendingEntry flight = held.flight;
    if (flight.claim == 0) {
        return flight;
    }
    ++flight.expiries;
    // An `incomplete_mark` comes first, and stands for the events that were taken before this one.
    const std::vector<Id> oldest = ids_of_claim(transaction_, state_.number, flight.claim, 2);
    if (oldest.size() < 2) {
        flight.unproven = 0;
    } else if (oldest.front() == held.id && flight.attempts < max_attempts) {
        ++flight.unproven;
    } else {
        --flight.attempts;
    }
    return flight;
}

void PendingTable::count(const PendingEntry& flight, std::int64_t change) {
    if (!flight.gone) {
        (flight.is_parked() ? state_.parked : state_.pending) += static_cast<std::uint64_t>(change);
    }
}

void PendingTable::add(Id id, const PendingEntry& flight) {
    feedlog::save(transaction_, keys::pending_entry(state_.number, id), flight);
    feedlog::save(transaction_, keys::pending_due(state_.number, flight.due_ms, id), NoFields{});
    if (flight.claim != 0) {
        feedlog::save(transaction_, keys::claimed(state_.number, flight.claim, id), NoFields{});
    }
    count(flight, 1);
}

void PendingTable::remove(const PendingEvent& held) {
    const auto& [id, flight] = held;
    transaction_.erase(keys::pending_entry(state_.number, id));
    transaction_.erase(keys::pending_due(state_.number, flight.due_ms, id));
    if (flight.claim != 0) {
        transaction_.erase(keys::claimed(state_.number, flight.claim, id));
        shrunk_claims_.try_emplace(flight.claim, false);
    }
    count(flight, -1);
}

void PendingTable::replace(const PendingEvent& held, const PendingEntry& flight) {
    remove(held);
    add(held.id, flight);
}

void PendingTable::note_taken(const PendingEntry& flight) {
    if (flight.claim != 0) {
        shrunk_claims_[flight.claim] = true;
    }
}

bool PendingTable::save() {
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
