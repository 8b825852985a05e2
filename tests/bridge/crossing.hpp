#pragma once

#include "brokers/nats.hpp"
#include "brokers/redis.hpp"
#include "support/sample_log.hpp"
#include "tools/program.hpp"

#include <feedlog/feedlog.hpp>

#include <fmt/format.h>

#include <csignal>
#include <set>

namespace feedlog::test {

/// The numbers from `first` to `last`, as text.
inline Words numbers(int first, int last) {
    Words all;
    for (int number = first; number <= last; ++number) {
        all.push_back(std::to_string(number));
    }
    return all;
}

inline std::vector<Event> events_in(const Feed& feed, const Position& after = {}) {
    std::vector<Event> all;
    if (feed.exists()) {
        const Batch batch = feed.read({.after = after, .limit = SIZE_MAX, .max_bytes = SIZE_MAX});
        all.assign(batch.begin(), batch.end());
    }
    return all;
}

inline Words payloads_in(const Feed& feed, const Position& after = {}) {
    Words all;
    for (const Event& event : events_in(feed, after)) {
        all.emplace_back(event.data());
    }
    return all;
}

/// Each value at its first place only.
inline Words without_repeats(Words values) {
    std::set<std::string> seen;
    std::erase_if(values, [&](const std::string& value) { return !seen.insert(value).second; });
    return values;
}

/// Two files with a feed `f` each: events leave `outbox` for a broker, and come into `inbox`.
struct Crossing {
    Scratch scratch;
    Log out_log = Log::open(scratch / "out", {.durability = Durability::process});
    Log in_log = Log::open(scratch / "in", {.durability = Durability::process});
    Feed outbox = out_log.feed("f");
    Feed inbox = in_log.feed("f");

    std::vector<Id> append(const Words& payloads) const {
        Drafts drafts;
        for (const std::string& data : payloads) {
            drafts.add({.type = "t", .data = data});
        }
        return outbox.append(drafts).ids;
    }

    Words to(const std::string& url, const Words& flags = {}) const {
        return Words{BRIDGE_PROGRAM, scratch / "out", "f", "--to", url} + flags;
    }
    Words from(const std::string& url, const Words& flags = {}) const {
        return Words{BRIDGE_PROGRAM, scratch / "in", "f", "--from", url} + flags;
    }

    Words to(const Broker& broker, const Words& flags = {}) const {
        return to(broker.url(), broker.flags() + flags);
    }
    Words from(const Broker& broker, const Words& flags = {}) const {
        return from(broker.url(), broker.flags() + flags);
    }

    /// Runs with `--once`, which must succeed.
    static Outcome once(const Words& command) {
        Outcome outcome = run(command + Words{"--once"});
        INFO(outcome.err);
        REQUIRE(outcome.status == 0);
        return outcome;
    }
    static Outcome fails(const Words& command) { return run(command + Words{"--once"}); }

    /// Where the only bridge out has left its cursor.
    Position sent_through() const {
        const auto cursors = out_log.cursors().list(outbox.key());
        return cursors.empty() ? Position{} : cursors.front().position;
    }
    std::uint64_t received() const { return inbox.exists() ? inbox.info().count : 0; }

    static void await(const Process& bridge, const std::function<bool()>& condition) {
        const bool holds = eventually(condition);
        INFO(bridge.errors());
        REQUIRE(holds);
    }
    static void await_warning(const Process& bridge, const std::string& text) {
        await(bridge, [&] { return bridge.errors().find(text) != std::string::npos; });
    }

    static Outcome stop(Process& bridge) {
        bridge.signal(SIGTERM);
        Outcome outcome = bridge.finish();
        INFO(outcome.err);
        CHECK(outcome.status == 0);
        return outcome;
    }
};

} // namespace feedlog::test
