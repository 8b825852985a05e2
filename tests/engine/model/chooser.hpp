#pragma once

#include "engine/model/model.hpp"

#include <algorithm>
#include <array>
#include <random>

namespace feedlog::model {

/// Makes the arguments of operations from a seed, mostly near the edges that the model has now.
class Chooser {
public:
    Chooser(std::uint64_t seed, const Model& model) : random_{seed}, model_{model} {}

    std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
    bool one_in(std::uint64_t odds) { return below(odds) == 0; }

    /// Some names start with others, as their keys in the file then do.
    std::string feed() { return std::array{"a", "a.b", "ab"}.at(below(3)); }
    std::string consumer() { return std::array{"c", "cc", "d"}.at(below(3)); }
    std::string type() { return std::array{"x", "y", "z"}.at(below(3)); }
    std::string subject() { return std::to_string(below(one_in(2) ? 6 : 200)); }

    /// Round numbers, so that ages often meet their limits exactly.
    Duration duration() { return Duration{500 * (1 + below(one_in(2) ? 8 : 200))}; }

    Id id(const std::string& feed) {
        const Life& life = life_of(feed);
        Id id = life.info.tip;
        if (one_in(5)) {
            id = earlier_.at(below(earlier_.size()));
        } else if (one_in(8)) {
            id = life.info.trimmed_through.value_or(Id{});
        } else if (!life.entries.empty() && !one_in(8)) {
            id = life.entries[below(life.entries.size())].id;
        }
        earlier_.at(below(earlier_.size())) = id;
        return {id.ms, id.seq + (one_in(6) ? 1 : 0)};
    }

    Time time(const std::string& feed) {
        const Id near = id(feed);
        return Time{
            Duration{(carried_ms(near) != 0 && one_in(2) ? carried_ms(near) : near.ms) + below(2)}};
    }

    Position position(const std::string& feed) {
        if (one_in(4)) {
            return one_in(3) ? Position::tip() : Position{};
        }
        return id(feed);
    }

    Advance advance() {
        const std::string name = feed();
        return {name, consumer(), position(name), one_in(8)};
    }

    Append append(Time now) {
        if (last_produced_.producer && one_in(10)) {
            return last_produced_;
        }
        Append request{.feed = feed()};
        const bool importing = one_in(8);
        if (importing && one_in(2) && last_import_.imports()) {
            return last_import_;
        }
        const Id tip = life_of(request.feed).info.tip;
        Id kept = one_in(2) ? id(request.feed) : tip;
        kept.ms = kept.ms == 0 || one_in(8) ? ms_of(now - duration()) + below(2000) : kept.ms;
        kept.ms += one_in(50) ? 30'000U : 0U;
        for (auto count = one_in(20) ? below(60) : 1 + below(3); count > 0; --count) {
            kept = one_in(4) ? Id{kept.ms + 1, 0} : Id{kept.ms, kept.seq + 1 + below(2)};
            request.entries.push_back({importing ? kept : Id{}, content(request.feed, !importing)});
        }
        if (one_in(5)) {
            request.if_tip = one_in(2) ? tip : id(request.feed);
        }
        if (one_in(4)) {
            request.if_none_after = one_in(4) ? Id{} : id(request.feed);
            request.conflicting = choice();
        }
        if (one_in(4)) {
            give_producer(request);
        }
        last_import_ = importing ? request : last_import_;
        return request;
    }

    Choice choice() {
        Choice chosen{.type = one_in(3) ? type() : ""};
        chosen.subjects.resize(one_in(3) ? 0 : 1 + below(one_in(3) ? 3 : 1));
        std::ranges::generate(chosen.subjects, [&] { return subject(); });
        return chosen;
    }

    /// Enough segments for the index to make a run, and at times to merge some.
    Append bulk(const std::string& feed) {
        Append request{.feed = feed};
        for (auto count = 20 + below(one_in(4) ? 130 : 20); count > 0; --count) {
            request.entries.push_back({{}, content(feed, false, 33'000)});
            request.entries.push_back({{}, content(feed, false)});
        }
        return request;
    }

    /// Mostly that of a request that is pending.
    std::string key(const std::string& feed) {
        const auto& requests = life_of(feed).requests;
        return requests.empty() || one_in(3) ? std::array{"k", "kk", "l"}.at(below(3))
                                             : requests[below(requests.size())].key;
    }

    std::vector<Entry> entries_to_schedule(const std::string& feed) {
        std::vector<Entry> entries(one_in(20) ? below(20) : 1 + below(3));
        for (Entry& entry : entries) {
            // By the time of delivery, the contract may leave open whether an origin is known.
            entry.content = content(feed, false);
        }
        return entries;
    }

    Settings settings() {
        const auto age = [&](std::uint64_t odds) {
            return one_in(odds) ? std::optional{duration()} : std::nullopt;
        };
        const auto limit = [&](std::uint64_t most) {
            return one_in(4) ? std::optional<std::int64_t>{1 + below(most)} : std::nullopt;
        };
        return {.max_events = limit(150),
                .max_bytes = limit(200'000),
                .max_age = age(4),
                .keep_unconsumed = one_in(3),
                .compact = one_in(4),
                .tombstone_age = age(2),
                .dedup_window = age(2),
                .stale_after = age(2),
                .max_scheduled = limit(20),
                .compress_after = age(2)};
    }

private:
    /// Mostly the sequence rises. One name is the start of the other.
    void give_producer(Append& request) {
        sequence_ += one_in(8) ? 0U : 1U;
        request.producer = {one_in(2) ? "p" : "pp", sequence_ - (one_in(8) ? 2U : 0U)};
        // By the time of a retry, the contract may leave open whether an origin is known.
        const bool has_origin = std::ranges::any_of(
            request.entries, [](const Entry& entry) { return !entry.content->origin.empty(); });
        last_produced_ = has_origin ? last_produced_ : request;
    }

    const Life& life_of(const std::string& feed) const {
        return model_.feeds().contains(feed) ? model_.feeds().at(feed) : no_life_;
    }

    /// Most events share a segment, some fill a page, and a few are larger than a segment.
    std::size_t data_bytes() {
        if (one_in(10)) {
            return below(one_in(20) ? 80'000 : 6000);
        }
        return below(200);
    }

    std::shared_ptr<const Content> content(const std::string& feed, bool may_repeat,
                                           std::size_t padding = 0) {
        Content made{.type = type()};
        made.members = R"(,"source":"s","time":"2025-01-01T00:00:00Z","type":")" + made.type + '"';
        if (!one_in(4)) {
            made.subject = subject();
            made.tombstone = one_in(5);
            made.members += R"(,"subject":")" + made.subject + '"';
            made.members += made.tombstone ? R"(,"method":"DELETE")" : "";
        }
        const std::string origin = std::to_string(below(30));
        if (may_repeat && one_in(3) && !model_.may_be_forgotten(feed, origin)) {
            made.origin = origin;
            made.members += R"(,"originid":")" + origin + '"';
        }
        made.members += R"(,"data":")" + std::to_string(random_());
        made.members += std::string(padding + data_bytes(), 'd') + '"';
        return std::make_shared<const Content>(std::move(made));
    }

    std::mt19937_64 random_;
    const Model& model_;
    const Life no_life_{};
    std::array<Id, 32> earlier_{}; ///< Ids chosen before, perhaps of other feeds or lives.
    Append last_import_;
    Append last_produced_;
    std::uint64_t sequence_ = 2;
};

} // namespace feedlog::model
