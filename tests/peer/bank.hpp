#pragma once

#include <feedlog/feedlog.hpp>

#include <iostream>
#include <random>

namespace feedlog::test {

inline constexpr std::uint64_t bank_accounts = 6;

/// Moves money between the accounts of "f" until the process is killed. An account is a subject,
/// and each event's data is what it adds. It prints a line for each transfer, made or refused.
inline void transfer_money(const Log& log, std::uint64_t number) {
    const Feed ledger = log.feed("f");
    for (std::mt19937_64 random{number};;) {
        const std::string from = std::to_string(random() % bank_accounts);
        const Filter account = Filter::any_of("subject", {from});
        std::int64_t balance = 0;
        Batch batch;
        do {
            batch = ledger.read({.after = batch.position(), .filter = account});
            for (const Event& event : batch) {
                balance += std::stoll(std::string{event.data()});
            }
        } while (batch.cut());
        // Taking over half makes any two transfers from one reading an overdraft.
        const std::int64_t amount = std::min(balance, balance / 2 + 1);
        Drafts transfer;
        transfer.add({.type = "out", .subject = from, .data = std::to_string(-amount)});
        transfer.add({.type = "in",
                      .subject = std::to_string(random() % bank_accounts),
                      .data = std::to_string(amount)});
        const AppendResult result =
            ledger.append(transfer, {.if_none_after = batch.position(), .if_subject = {from}});
        std::cout << (result.accepted ? "made\n" : "refused\n") << std::flush;
    }
}

} // namespace feedlog::test
