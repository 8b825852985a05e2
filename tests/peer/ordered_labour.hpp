#pragma once

#include <feedlog/feedlog.hpp>

#include <random>

namespace feedlog::test {

/// Works for the group "g" of "f" until the process is killed. It appends each event to "handled"
/// before its ack or its nack, so that feed shows the order in which they were handled.
inline void labour_in_order(const Log& log, std::uint64_t number) {
    using namespace std::chrono_literals;
    const Group group = log.feed("f").group("g");
    for (std::mt19937_64 random{number};;) {
        // The lease is long, since a worker that outlives one may handle its event late.
        const Claim claim = group.claim({.limit = 1 + random() % 4, .lease = 1h, .wait = 100ms});
        for (const Event& event : claim.events) {
            const bool fails = random() % 8 == 0;
            log.feed("handled").append({.type = fails ? "failed" : "done",
                                        .subject = std::string{event.subject().value()},
                                        .data = std::string{event.data()}});
            const ClaimReceipt receipt{claim.token, std::vector{event.id()}};
            if (fails) {
                group.nack(receipt, {.delay = Duration{random() % 5}});
            } else {
                group.ack(receipt);
            }
        }
    }
}

} // namespace feedlog::test
