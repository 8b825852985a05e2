#pragma once

#include "internal/pausing.hpp"

#include <feedlog/feedlog.hpp>

#include <fmt/format.h>

#include <fstream>
#include <random>

namespace feedlog::test {

/// Works for the group "g" of "f" until the process is killed. It writes what it does to a journal
/// beside the log: claims and extensions once they hold, and acks and nacks before they are sent.
inline void labour(const Log& log, std::uint64_t number) {
    using namespace std::chrono_literals;
    std::ofstream journal{fmt::format("{}.{}", log.path().native(), number)};
    const auto note = [&](const std::string& line) { journal << line + '\n' << std::flush; };
    const auto ms = [](Time time) { return time.time_since_epoch().count(); };
    const Group group = log.feed("f").group("g");
    for (std::mt19937_64 random{number};;) {
        // The short leases end under a living worker, whose ack then races with the next claim.
        const Duration lease = random() % 10 == 0 ? 1ms : 300ms;
        const Claim claim = group.claim({.limit = 1 + random() % 100, .lease = lease, .wait = 1h});
        std::string line = fmt::format("claimed {} {} {}", claim.token.substr(1),
                                       ms(claim.until - lease), ms(claim.until));
        for (const Event& event : claim.events) {
            line += ' ' + to_string(event.id());
        }
        note(line);
        // This stands for the work, during which most kills then come.
        pause_for(Duration{random() % 8}, {});
        if (const Time now = log.now(); random() % 10 == 0 && group.extend({claim.token}, 400ms)) {
            note(fmt::format("extended {}", ms(now + 400ms)));
        }
        if (random() % 20 == 0) {
            note("nacking");
            group.nack({claim.token}, {.delay = Duration{random() % 10}});
        } else {
            note("acking");
            note(group.ack({claim.token}) ? "acked" : "refused");
        }
    }
}

} // namespace feedlog::test
