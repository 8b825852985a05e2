#include "durability/workload.hpp"
#include "support/effort.hpp"
#include "support/failure.hpp"

#include <feedlog/files.hpp>

#include <fmt/format.h>

namespace feedlog::test {

namespace {

/// Who runs a step.
enum class Writer {
    first,  ///< The log's first opener, whose first commit is always a checkpoint.
    warm,   ///< The same, after one commit.
    second, ///< Another process, which then ends. The first goes on after it.
};

/// One step, run with one fault and then without.
class Trial {
public:
    Trial(const Rehearsal& rehearsal, Fault fault, Writer writer)
        : rehearsal_{rehearsal}, fault_{fault}, writer_{writer} {
        bench_.now = rehearsal.now;
        write_image(bench_.folder.path(), rehearsal.start);
        if (!rehearsal.start.empty() && !rehearsal.step.opens) {
            bench_.log();
        }
        if (bench_.opened && writer != Writer::first) {
            bench_.log().check_writable();
        }
    }

    /// Returns false if the step ended before the fault was due.
    bool run() {
        Disk disk{bench_.folder.path()};
        std::optional<Shim> shim{bench_.folder.path()};
        shim->fault = fault_;
        const auto error = attempt();
        if (shim->failures == 0) {
            REQUIRE_FALSE(error);
            return false;
        }
        const Contents found = bench_.opened ? contents_of(*bench_.opened) : rehearsal_.before;
        if (error) {
            check_refusal(*error, found, *shim);
        } else {
            REQUIRE(found == rehearsal_.after);
        }
        const bool was_open = bench_.opened.has_value();
        const std::size_t calls_at_answer = shim->calls.size();
        shim->fault.reset();
        recover(error.has_value());
        const std::vector<Call> calls = std::move(shim->calls);
        shim.reset();

        // What a reader sees after the answer is on the disk, unless the disk has kept failing.
        const bool settled =
            !error ||
            (was_open && (!fault_.lasting || error->code() != ErrorCode::outcome_unknown));
        const Contents* const shown = error ? &found : &rehearsal_.after;
        for (std::size_t index = 0; index < calls.size(); ++index) {
            if (index == calls_at_answer) {
                cut(disk, 0, settled ? shown : nullptr);
                cut(disk, 1, settled ? shown : nullptr);
            } else if (index > calls_at_answer &&
                       random_() % (writer_ == Writer::second ? 1 : rounds(40, 4)) == 0) {
                cut(disk, 0.5, nullptr);
            }
            disk.apply(calls[index]);
        }
        cut(disk, 0, &rehearsal_.after);
        return true;
    }

private:
    std::optional<Error> attempt() {
        if (writer_ == Writer::second) {
            return bench_.run_elsewhere(rehearsal_.step.run);
        }
        try {
            rehearsal_.step.run(bench_);
        } catch (const Error& error) {
            return error;
        }
        return std::nullopt;
    }

    void check_refusal(const Error& error, const Contents& found, const Shim& shim) const {
        CAPTURE(error.what(), to_string(error.code()));
        REQUIRE(rehearsal_.allows(found));
        if (error.code() == ErrorCode::outcome_unknown) {
            // One failure of a journal record is settled by a checkpoint, so it takes a second.
            REQUIRE(
                (shim.failed_last_step || shim.failures > 1 || fault_.failure == Failure::death));
            return;
        }
        // The checkpoint at a close changes no contents, so its outcome need not be reported.
        REQUIRE((!shim.failed_last_step || rehearsal_.before == rehearsal_.after));
        // A short write gives no cause.
        const bool may_be_full =
            fault_.failure == Failure::no_space || fault_.failure == Failure::short_write;
        REQUIRE(((error.code() == ErrorCode::no_space && may_be_full) ||
                 (error.code() == ErrorCode::io && fault_.failure != Failure::no_space)));
        if (std::string_view{error.what()}.find("but the erasure is") != std::string::npos) {
            REQUIRE(found == rehearsal_.after);
        } else if (rehearsal_.step.halfway == Halfway::nothing) {
            REQUIRE(found == rehearsal_.before);
        }
        for (const auto& [name, bytes] : read_image(bench_.folder.path())) {
            CAPTURE(name);
            REQUIRE((name == "log" || rehearsal_.start.contains(name)));
        }
    }

    void recover(bool failed) {
        // This commit comes first, so that the pages of a failed one get other contents.
        bench_.log().check_writable();
        const Contents found = contents_of(bench_.log());
        if (failed && (found != rehearsal_.after || found == rehearsal_.before)) {
            rehearsal_.step.run(bench_);
        }
        REQUIRE(contents_of(bench_.log()) == rehearsal_.after);
    }

    void cut(const Disk& disk, double chance, const Contents* settled) {
        const std::string flaw = flaw_in(disk.cut(chance, random_), rehearsal_, settled);
        CAPTURE(flaw, chance, settled != nullptr);
        REQUIRE(flaw.empty());
    }

    const Rehearsal& rehearsal_;
    Fault fault_;
    Writer writer_;
    Bench bench_;
    std::mt19937_64 random_{seed() + fault_.spared_calls};
};

/// Fails the first call of a step, then the second, and so on. Returns how many there were.
std::size_t fail_each_call(const Rehearsal& rehearsal, Fault fault, Writer writer) {
    for (;; ++fault.spared_calls) {
        CAPTURE(rehearsal.step.name, fault.failure, fault.lasting, fault.spared_calls, writer);
        if (!Trial{rehearsal, fault, writer}.run()) {
            return fault.spared_calls;
        }
    }
}

Drafts one_event(std::size_t bytes) {
    Drafts drafts;
    drafts.add({.type = "t", .data = '"' + std::string(bytes, 'x') + '"'});
    return drafts;
}

} // namespace

TEST_CASE("a failure of any write or sync or allocation is reported and loses nothing", "[soak]") {
    keep_scratch_in_memory();
    const auto failure =
        GENERATE(Failure::io_error, Failure::no_space, Failure::short_write, Failure::late_error);
    std::size_t trials = 0;
    for (std::uint64_t round = 0; round < rounds(1, 2); ++round) {
        CAPTURE(seed(), round);
        const auto fail_as = [&](Writer writer) {
            return [&, writer](const Rehearsal& rehearsal) {
                trials += fail_each_call(rehearsal, {.failure = failure, .lasting = false}, writer);
                trials += fail_each_call(rehearsal, {.failure = failure, .lasting = true}, writer);
            };
        };
        rehearse(mixed_workload(seed() + round), Durability::disk, fail_as(Writer::warm));
        rehearse(upgrade_workload(seed() + round), Durability::disk, fail_as(Writer::first),
                 format1_image());
        if (round > 0) {
            rehearse(mixed_workload(seed() + round), Durability::disk, fail_as(Writer::first));
            rehearse(journal_workload(seed() + round), Durability::disk, fail_as(Writer::warm));
        }
    }
    CHECK(trials > 100);
    constexpr std::array names{"EIO", "ENOSPC", "a short write", "EIO after taking effect"};
    fmt::print("I/O faults: {} trials with {}\n", trials,
               names.at(static_cast<std::size_t>(failure)));
}

TEST_CASE("a process goes on safely from wherever another has failed or died") {
    keep_scratch_in_memory();
    const auto failure = GENERATE(Failure::io_error, Failure::late_error, Failure::death);
    const auto append = [](std::size_t bytes) {
        return [=](Bench& bench) { bench.log().feed("a").append(one_event(bytes)); };
    };
    const std::vector<Step> steps{{"create", &Bench::log},
                                  {"append to the journal", append(3000)},
                                  {"append in a checkpoint", append(70'000)},
                                  {"append into freed pages", append(70'000)}};
    std::size_t trials = 0;
    rehearse(steps, Durability::disk, [&](const Rehearsal& rehearsal) {
        if (!rehearsal.start.empty()) {
            trials +=
                fail_each_call(rehearsal, {.failure = failure, .lasting = true}, Writer::second);
        }
    });
    CHECK(trials >= 10);
}

TEST_CASE("a record that its writer never published does not come back") {
    Bench bench;
    bench.log().feed("f").append({.type = "in-tree"});
    {
        Shim shim{bench.folder.path()};
        shim.fault = {.failure = Failure::death, .spared_calls = 1};
        REQUIRE(
            bench.run_elsewhere([](Bench& other) { other.log().feed("f").append(one_event(9)); }));
        REQUIRE(shim.calls.back().kind == Call::Kind::write);
    }
    SECTION("after a change that finds nothing to do") {
        CHECK_FALSE(bench.log().feed("absent").drop());
    }
    SECTION("after upkeep") {
        bench.log().maintain();
    }
    SECTION("after a close") {
        bench.opened.reset();
    }
    write_file(bench.folder / "copy", read_file(bench.folder / "log"));
    CHECK(verify(bench.folder / "copy").events == 1);
}

TEST_CASE("a file that cannot grow is never left shorter than its last page") {
    Bench bench;
    const Feed latest = bench.log().feed("latest");
    latest.configure({.max_events = 1});
    // This leaves much room, but no long run of free pages.
    for (int round = 0; round < 40; ++round) {
        bench.log().feed("kept").append(one_event(40'000));
        bench.log().feed("dropped").append(one_event(40'000));
    }
    bench.log().feed("dropped").drop();
    bench.log().check_writable();

    // The large event takes pages past the end, and retention frees them before they are written.
    Transaction transaction;
    transaction.append(latest, one_event(900'000));
    transaction.append(latest, one_event(10));
    {
        Shim shim{bench.folder.path()};
        shim.fault = {.failure = Failure::no_space, .lasting = true, .only_allocations = true};
        CHECK_FAILS(bench.log().commit(transaction), no_space, "No space left");
        CHECK(bench.log().feed("kept").trim({.keep = 39}) == 1);
    }
    write_file(bench.folder / "copy", read_file(bench.folder / "log"));
    CHECK(verify(bench.folder / "copy").events == 39);
    CHECK(bench.log().commit(transaction));
}

} // namespace feedlog::test
