#include "engine/groups/team.hpp"
#include "support/effort.hpp"

#include <random>
#include <set>

namespace feedlog::test {

namespace {

/// A group as the manual describes it, with an entry for every event that it has yet to finish.
struct ModelGroup {
    struct Entry {
        Time due{};
        std::string claim{};
        std::uint32_t attempts = 0;
        bool parked = false;
        bool gone = false;
        std::uint32_t expiries = 0;
        std::uint32_t unproven = 0;
    };

    GroupSettings settings;
    bool only_even = false;
    std::set<Id> unseen{}; ///< Matching or not.
    std::map<Id, Entry> entries{};
    std::set<std::string> robbed_claims{};
    std::uint64_t lost = 0;
};

/// Runs random calls on a log and on a model of the groups of its feed "f".
class GroupTrial {
public:
    explicit GroupTrial(std::uint64_t seed) : random_{seed} { reopen(); }

    void step() {
        const std::string name = std::array{"g", "gg", "h"}.at(below(3));
        const std::uint64_t choice = below(100);
        if (choice < 15) {
            append();
        } else if (choice < 25) {
            // A larger step back ends claims, which has tests of its own.
            const Duration step{500 * (static_cast<std::int64_t>(below(8)) - 1)};
            clock_.advance(std::max<Duration>(step, latest_ - 1s - clock_()));
            latest_ = std::max(latest_, clock_());
        } else if (choice < 32) {
            change_feed();
        } else if (choice < 34) {
            reopen();
        } else if (choice < 36 || !groups_.contains(name)) {
            configure(name);
        } else if (choice < 37) {
            REQUIRE(feed().group(name).remove());
            groups_.erase(name);
        } else if (choice < 40) {
            retry(name);
        } else if (choice < 68) {
            claim(name);
        } else {
            settle(name);
        }
        compare();
    }

private:
    using Entry = ModelGroup::Entry;

    std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
    Feed feed() const { return log_->feed("f"); }
    bool matches(const ModelGroup& group, Id id) const { return !group.only_even || even_.at(id); }

    void reopen() {
        const bool existed = log_.has_value();
        log_.reset();
        if (existed && below(3) == 0) {
            shrink(path_);
        }
        log_ =
            Log::open(path_, {.durability = Durability::process, .upkeep = false, .clock = clock_});
        feed().create();
        REQUIRE(verify(path_).damage.empty());
    }

    void append() {
        for (auto count = 1 + below(6); count > 0; --count) {
            const bool even = below(2) == 0;
            const Id id = feed().append({.type = even ? "even" : "odd",
                                         .subject = std::to_string(below(40)),
                                         .data = json_string(std::string(below(3000), 'x'))});
            even_[id] = even;
            for (auto& [name, group] : groups_) {
                group.unseen.insert(id);
            }
        }
    }

    void change_feed() {
        const std::uint64_t choice = below(21);
        if (choice < 15) {
            follow_removals(true);
            if (choice < 5) {
                feed().trim({.keep = below(20)});
            } else if (choice < 10) {
                feed().erase({.subject = std::to_string(below(40))});
            } else {
                feed().compact();
            }
            follow_removals(false);
        } else if (choice < 20) {
            sparing_ = below(2) == 0;
            feed().configure({.max_events = 5 + below(40), .keep_unconsumed = sparing_});
        } else {
            feed().drop();
            feed().create();
            groups_.clear();
            sparing_ = false;
        }
    }

    void configure(const std::string& name) {
        ModelGroup fresh{{.start = below(3) == 0 ? Position::tip() : Position{},
                          .max_attempts = static_cast<std::uint32_t>(1 + below(4))}};
        if (below(2) == 0) {
            fresh.settings.dead_letter = "dead";
        }
        if (!fresh.settings.start.is_tip()) {
            std::ranges::transform(even_, std::inserter(fresh.unseen, fresh.unseen.end()),
                                   [](const auto& event) { return event.first; });
        }
        ModelGroup& group = groups_.try_emplace(name, fresh).first->second;
        group.settings = fresh.settings;
        group.only_even = below(3) == 0;
        group.settings.filter = group.only_even ? Filter::any_of("type", {"even"}) : Filter{};
        feed().group(name).configure(group.settings);
    }

    void give_up(ModelGroup& group, Id id) {
        if (group.settings.dead_letter) {
            ++dead_letters_;
            group.entries.erase(id);
        } else {
            group.entries[id] = {.attempts = group.entries[id].attempts, .parked = true};
        }
    }

    /// The entry as its claim's expiry leaves it, with `before` as the group stood.
    static Entry expired(const ModelGroup& before, Id id) {
        Entry entry = before.entries.at(id);
        if (entry.claim.empty()) {
            return entry;
        }
        Ids mates;
        for (const auto& [other, held] : before.entries) {
            if (held.claim == entry.claim) {
                mates.push_back(other);
            }
        }
        const bool is_oldest = mates.front() == id && !before.robbed_claims.contains(entry.claim);
        ++entry.expiries;
        if (is_oldest && mates.size() == 1) {
            entry.unproven = 0;
        } else if (is_oldest && entry.attempts < before.settings.max_attempts) {
            ++entry.unproven;
        } else {
            --entry.attempts;
        }
        return entry;
    }

    /// Adds the events that are due to `taken`. Returns whether new ones may join them.
    bool take_due(ModelGroup& group, std::size_t limit, std::set<Id>& taken) {
        const ModelGroup before = group;
        std::set<std::pair<Time, Id>> due;
        for (const auto& [id, entry] : group.entries) {
            if (!entry.parked && entry.due <= clock_()) {
                due.emplace(entry.due, id);
            }
        }
        const std::uint32_t most = group.settings.max_attempts;
        for (auto next = due.begin(); next != due.end() && taken.size() < limit; ++next) {
            const Id id = next->second;
            const Entry entry = expired(before, id);
            const bool stays = !entry.gone && entry.attempts < most;
            const bool goes_alone = stays && (entry.expiries > 1 ||
                                              (entry.expiries == 1 && entry.attempts + 1 == most));
            if (goes_alone && !taken.empty()) {
                return false;
            }
            group.robbed_claims.insert(entry.claim);
            group.entries[id] = entry;
            if (stays) {
                taken.insert(id);
            } else if (entry.gone) {
                group.entries.erase(id);
            } else {
                give_up(group, id);
            }
            if (goes_alone) {
                return false;
            }
        }
        return true;
    }

    void claim(const std::string& name) {
        ModelGroup& group = groups_.at(name);
        const ClaimOptions options{.limit = 1 + below(5), .lease = Duration{500 * (1 + below(8))}};
        const Claim claim = feed().group(name).claim(options);
        std::set<Id> taken;
        const bool takes_new = take_due(group, options.limit, taken);
        while (takes_new && !group.unseen.empty() && taken.size() < options.limit) {
            if (const Id id = group.unseen.extract(group.unseen.begin()).value();
                matches(group, id)) {
                taken.insert(id);
            }
        }
        Attempts attempts;
        for (const Id id : taken) {
            Entry& entry = group.entries[id];
            entry.due = clock_() + options.lease;
            entry.claim = claim.token;
            attempts.push_back(++entry.attempts);
        }
        REQUIRE(ids_of(claim.events) == Ids(taken.begin(), taken.end()));
        REQUIRE(claim.attempts == attempts);
        if (!taken.empty()) {
            claims_[name].push_back(claim);
        }
    }

    /// The events that a receipt stands for, if its claim holds them.
    static std::optional<Ids> held_by(const ModelGroup& group, const ClaimReceipt& receipt) {
        Ids held;
        for (const auto& [id, entry] : group.entries) {
            if (entry.claim == receipt.claim && (!receipt.ids || id == receipt.ids->front())) {
                held.push_back(id);
            }
        }
        const bool robbed = !receipt.ids && group.robbed_claims.contains(receipt.claim);
        return held.empty() || robbed ? std::nullopt : std::optional{held};
    }

    void settle(const std::string& name) {
        const auto& claims = claims_[name];
        if (claims.empty()) {
            return;
        }
        ModelGroup& group = groups_.at(name);
        const Claim& claim =
            claims[claims.size() - 1 - below(std::min<std::size_t>(claims.size(), 3))];
        ClaimReceipt receipt{claim.token};
        if (below(2) == 0) {
            receipt.ids = {claim.events[below(claim.events.size())].id()};
        }
        const auto held = held_by(group, receipt);
        const Group real = feed().group(name);
        const Duration time{500 * below(4)};
        const auto each = [&](bool outcome, const auto& change) {
            REQUIRE(outcome == held.has_value());
            for (const Id id : held.value_or(Ids{})) {
                change(id, group.entries.at(id));
            }
        };
        if (const std::uint64_t choice = below(10); choice < 4) {
            each(real.ack(receipt), [&](Id id, Entry&) { group.entries.erase(id); });
        } else if (choice < 6) {
            each(real.extend(receipt, time + 500ms),
                 [&](Id, Entry& entry) { entry.due = clock_() + time + 500ms; });
        } else if (choice < 7) {
            each(real.release(receipt), [&](Id, Entry& entry) {
                entry.due = {};
                entry.claim.clear();
                --entry.attempts;
            });
        } else {
            const NackOptions how{time, time == 0ms && below(2) == 0};
            each(real.nack(receipt, how).has_value(), [&](Id id, Entry& entry) {
                entry.claim.clear();
                entry.attempts -= std::exchange(entry.unproven, 0);
                entry.expiries = !receipt.ids && held->size() > 1 ? 1 : 0;
                entry.due = time == 0ms ? Time{} : clock_() + time;
                if (!entry.gone &&
                    (how.permanent || entry.attempts >= group.settings.max_attempts)) {
                    give_up(group, id);
                }
            });
        }
    }

    void retry(const std::string& name) {
        const std::uint64_t limit = 1 + below(4);
        std::uint64_t count = 0;
        for (auto& [id, entry] : groups_.at(name).entries) {
            if (entry.parked && count < limit) {
                entry = {};
                ++count;
            }
        }
        REQUIRE(feed().group(name).retry(limit) == count);
    }

    /// Which events a feed keeps is for another model to say. This one says what that costs groups.
    void follow_removals(bool by_retention) {
        const Ids retained = read_ids(feed());
        for (auto event = even_.begin(); event != even_.end();) {
            const Id id = event->first;
            if (std::ranges::binary_search(retained, id)) {
                ++event;
                continue;
            }
            for (auto& [name, group] : groups_) {
                const auto entry = group.entries.find(id);
                const bool in_flight = entry != group.entries.end();
                const bool unseen = group.unseen.erase(id) > 0;
                REQUIRE(!(by_retention && sparing_ && (in_flight || unseen)));
                group.lost += in_flight || (unseen && matches(group, id)) ? 1U : 0U;
                if (in_flight) {
                    entry->second.gone = true;
                }
            }
            event = even_.erase(event);
        }
    }

    void compare() {
        follow_removals(true);
        REQUIRE(feed().groups().size() == groups_.size());
        for (auto& [name, group] : groups_) {
            std::erase_if(group.entries, [](const auto& entry) {
                return entry.second.gone && entry.second.claim.empty();
            });
            Ids parked;
            std::uint64_t pending = 0;
            for (const auto& [id, entry] : group.entries) {
                if (entry.parked) {
                    parked.push_back(id);
                }
                pending += entry.parked || entry.gone ? 0 : 1;
            }
            const GroupInfo info = feed().group(name).info();
            // A scan may pass what does not match at any time.
            while (!group.unseen.empty() && *group.unseen.begin() <= info.position &&
                   !matches(group, *group.unseen.begin())) {
                group.unseen.erase(group.unseen.begin());
            }
            REQUIRE(Counts{info.lag, info.pending, info.parked, info.lost} ==
                    Counts{group.unseen.size(), pending, parked.size(), group.lost});
            REQUIRE(ids_of(feed().group(name).parked().events) == parked);
        }
        const Feed dead = log_->feed("dead");
        REQUIRE((dead.exists() ? dead.info().count : 0) == dead_letters_);
    }

    std::mt19937_64 random_;
    Scratch scratch_;
    std::string path_ = scratch_ / "log";
    ManualClock clock_;
    Time latest_ = clock_();
    std::optional<Log> log_;
    std::map<Id, bool> even_; ///< The retained events.
    std::map<std::string, ModelGroup> groups_;
    std::map<std::string, std::vector<Claim>> claims_;
    std::uint64_t dead_letters_ = 0;
    bool sparing_ = false;
};

} // namespace

TEST_CASE("groups behave as their model does across reopening", "[soak]") {
    for (std::uint64_t round = 0; round < rounds(8, 300); ++round) {
        GroupTrial trial{seed() + round};
        for (int step = 0; step < 1000; ++step) {
            CAPTURE(seed() + round, step);
            trial.step();
        }
    }
}

} // namespace feedlog::test
