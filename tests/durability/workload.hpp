#pragma once

#include "durability/contents.hpp"
#include "durability/disk.hpp"
#include "support/scratch.hpp"

#include <functional>
#include <span>

namespace feedlog::test {

/// A log named `log` in a folder of its own. Its clock stands still, so that a step that is run
/// again gives the same ids.
struct Bench {
    Scratch folder;
    Time now{std::chrono::years{50}};
    Durability durability = Durability::disk;
    std::optional<Log> opened{};

    /// Opens the log, or creates it, unless it is open.
    const Log& log();

    /// Runs a step in another process, which opens the log for itself. A shim must be active.
    std::optional<Error> run_elsewhere(const std::function<void(Bench&)>& step);
};

/// One call of the library.
struct Step {
    std::string name;
    std::function<void(Bench&)> run;
    Halfway halfway = Halfway::nothing;
    bool opens = false; ///< Whether it must find the log closed.
};

/// Every kind of change, from the file's creation on. The seed decides sizes and subjects.
std::vector<Step> mixed_workload(std::uint64_t seed);

/// Small commits that fill both of the journal's rings more than once, and a size cap that has them
/// replaced. With `two_processes`, another process makes every third.
std::vector<Step> journal_workload(std::uint64_t seed, bool two_processes = false);

/// Upgrades the sample of format 1, which is `format1_image`, and writes to it.
std::vector<Step> upgrade_workload(std::uint64_t seed);
Image format1_image();

/// Removals and deliveries that are too large for one commit.
std::vector<Step> bulk_workload();

/// A step as it went with no fault.
struct Rehearsal {
    Step step;
    Time now;
    Image start;
    Disk disk; ///< At the start.
    Contents before;
    Contents after{};
    std::vector<Call> calls{};

    /// Whether a power cut may leave this: what there was before, after, or part of the way.
    bool allows(const Contents& found) const {
        return is_between(found, before, after, step.halfway);
    }
};

/// Runs the steps on one handle, and passes on each once it is acknowledged.
void rehearse(const std::vector<Step>& steps, Durability durability,
              const std::function<void(const Rehearsal&)>& visit, const Image& start = {});

/// Opens and verifies what a power cut during the step left, and appends to it. The log must hold
/// `settled` if that is given. Returns what is wrong, or an empty string. `lost` are earlier steps
/// that the log may have fallen back to.
std::string flaw_in(const Image& image, const Rehearsal& rehearsal, const Contents* settled,
                    std::span<const Rehearsal> lost = {});

} // namespace feedlog::test
