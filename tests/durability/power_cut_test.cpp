#include "durability/workload.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"

#include <fmt/format.h>

#include <set>

namespace feedlog::test {

namespace {

/// Cuts the power at each point of a workload, and examines each image that is new to the step.
struct PowerCuts {
    std::vector<double> chances;

    /// A cut just before a sync can leave whatever an earlier cut can.
    bool only_before_syncs = false;

    /// Whether the log may fall back to an earlier step.
    bool may_lose_commits = false;

    std::vector<Rehearsal> earlier{};
    std::mt19937_64 random{seed()};
    std::size_t points = 0;
    std::size_t images = 0;
    std::vector<std::string> flaws{};
    std::set<std::size_t> seen{};

    void run(const std::vector<Step>& steps, Durability durability, const Image& start = {}) {
        keep_scratch_in_memory();
        earlier.clear();
        const auto cut_each_point = [&](const Rehearsal& rehearsal) {
            Disk disk = rehearsal.disk;
            seen.clear();
            for (const Call& call : rehearsal.calls) {
                if (!only_before_syncs || call.kind != Call::Kind::write) {
                    cut(disk, rehearsal, nullptr);
                }
                disk.apply(call);
            }
            seen.clear();
            if (may_lose_commits) {
                earlier.push_back(rehearsal);
            }
            cut(disk, rehearsal, &rehearsal.after);
        };
        rehearse(steps, durability, cut_each_point, start);
    }

    void run_all(std::uint64_t workload_seed, Durability durability) {
        run(mixed_workload(workload_seed), durability);
        run(journal_workload(workload_seed, true), durability);
        run(upgrade_workload(workload_seed), durability, format1_image());
    }

    void cut(const Disk& disk, const Rehearsal& rehearsal, const Contents* settled) {
        ++points;
        for (const double chance : chances) {
            const Image image = disk.cut(chance, random);
            if (!seen.insert(hash_of(image)).second) {
                continue;
            }
            ++images;
            if (const auto flaw = flaw_in(image, rehearsal, settled, earlier); !flaw.empty()) {
                flaws.push_back(fmt::format("{}: {}", rehearsal.step.name, flaw));
            }
        }
    }

    static std::size_t hash_of(const Image& image) {
        std::size_t hash = 0;
        for (const auto& [name, bytes] : image) {
            hash = hash * 31 + std::hash<std::string>{}(name) + std::hash<std::string>{}(bytes);
        }
        return hash;
    }
};

const std::vector<std::string> none;

} // namespace

TEST_CASE("a power cut at any point loses nothing that was acknowledged", "[soak]") {
    PowerCuts cuts{.chances = {0, 1, 0.1, 0.5, 0.5, 0.9}};
    for (std::uint64_t round = 0; cuts.images < rounds(400, 100'000); ++round) {
        CAPTURE(seed(), round);
        cuts.run_all(seed() + round, Durability::disk);
        REQUIRE(cuts.flaws == none);
    }
    fmt::print("power cuts: {} distinct images at {} points\n", cuts.images, cuts.points);
}

TEST_CASE("a power cut leaves a long removal or delivery half done and in order") {
    PowerCuts cuts{.chances = {0.5}, .only_before_syncs = true};
    const auto steps = bulk_workload();
    cuts.run(steps, Durability::disk);
    CHECK(cuts.flaws == none);
    // A commit has at most two syncs, so this many points mean that steps took more than one.
    CHECK(cuts.points > 4 * steps.size());
}

TEST_CASE("a power cut with process durability leaves a sound log of an earlier moment", "[soak]") {
    PowerCuts cuts{.chances = {0, 0.3, 0.7, 0.95}, .may_lose_commits = true};
    for (std::uint64_t round = 0; cuts.images < rounds(200, 10'000); ++round) {
        CAPTURE(seed(), round);
        cuts.run_all(seed() + round, Durability::process);
        REQUIRE(cuts.flaws == none);
    }
    fmt::print("power cuts with process durability: {} distinct images at {} points\n", cuts.images,
               cuts.points);
}

TEST_CASE("a power cut does lose acknowledged events with process durability") {
    PowerCuts cuts{.chances = {0}};
    cuts.run(mixed_workload(seed()), Durability::process);
    CHECK_THAT(
        cuts.flaws,
        VectorContains(std::string{
            "append to the last segment: the log holds other contents than were acknowledged"}));
}

} // namespace feedlog::test
