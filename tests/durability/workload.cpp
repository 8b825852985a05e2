#include "durability/workload.hpp"

#include "support/process.hpp"

#include <feedlog/files.hpp>
#include <feedlog/group.hpp>

namespace feedlog::test {

namespace {

using namespace std::chrono_literals;

NewEvent event_about(const std::string& subject, std::size_t bytes, std::mt19937_64& random) {
    std::string text;
    while (text.size() < bytes) {
        text += std::to_string(random());
    }
    return {
        .type = "t", .id = std::to_string(random()), .subject = subject, .data = '"' + text + '"'};
}

Drafts some_events(std::size_t count, std::size_t most_bytes, std::mt19937_64& random) {
    Drafts drafts;
    for (std::size_t index = 0; index < count; ++index) {
        drafts.add(event_about(std::to_string(index % 5), random() % most_bytes, random));
    }
    return drafts;
}

Drafts tombstone(const std::string& subject) {
    return Drafts::parse(R"({"type":"t","method":"DELETE","subject":")" + subject + "\"}");
}

Step on_feed(std::string name, const std::string& feed, const std::function<void(const Feed&)>& run,
             Halfway halfway = Halfway::nothing) {
    return {std::move(name), [=](Bench& bench) { run(bench.log().feed(feed)); }, halfway};
}

Step append(std::string name, const std::string& feed, const Drafts& drafts) {
    return on_feed(std::move(name), feed, [=](const Feed& to) { to.append(drafts); });
}

Step configure(const std::string& feed, const Settings& settings) {
    const auto run = [=](const Feed& of) { of.configure(settings); };
    return on_feed("configure " + feed, feed, run, Halfway::trimmed);
}

Step trim(const std::string& feed, std::uint64_t keep) {
    return on_feed(
        "trim", feed, [=](const Feed& of) { of.trim({.keep = keep}); }, Halfway::trimmed);
}

Step compact(const std::string& feed) {
    return on_feed("compact", feed, [](const Feed& of) { of.compact(); }, Halfway::compacted);
}

Step erase(const std::string& feed, const std::string& subject) {
    const auto run = [=](const Feed& of) { of.erase({.subject = subject}); };
    return on_feed("erase", feed, run, Halfway::erased);
}

Step drop(const std::string& feed) {
    return on_feed("drop", feed, &Feed::drop);
}

Step schedule(std::string name, const std::string& feed, const Drafts& drafts,
              const ScheduleOptions& options) {
    return on_feed(std::move(name), feed, [=](const Feed& to) { to.schedule(drafts, options); });
}

Step deliver() {
    return {"deliver", [](Bench& bench) { bench.log().deliver(); }, Halfway::delivered};
}

Step transact(const Drafts& drafts) {
    return {"commit a transaction", [=](Bench& bench) {
                const Log& log = bench.log();
                Transaction transaction;
                transaction.append(log.feed("a"), drafts);
                transaction.append(log.feed("b"), drafts);
                transaction.advance(log.feed("a").key(), "relay", Position::tip(), 0);
                log.commit(transaction).value();
            }};
}

Step on_group(std::string name, const std::function<void(const Group&)>& run) {
    return on_feed(std::move(name), "jobs", [=](const Feed& of) { run(of.group("g")); });
}

/// A group's life. Each claim is known from its step, which gives the same token when run again.
std::vector<Step> group_steps(const Drafts& drafts) {
    const auto held = std::make_shared<ClaimReceipt>();
    const auto claim = [&](std::string name, std::size_t limit, Duration lease) {
        return on_group(std::move(name), [=](const Group& group) {
            if (const Claim got = group.claim({.limit = limit, .lease = lease});
                !got.token.empty()) {
                held->claim = got.token;
            }
        });
    };
    const auto configure_group = [](const GroupSettings& settings) {
        return on_group("configure a group",
                        [=](const Group& group) { group.configure(settings); });
    };
    return {configure_group({.max_attempts = 1}),
            append("append for a group", "jobs", drafts),
            claim("claim", 2, 1h),
            on_group("ack", [=](const Group& group) { group.ack(*held); }),
            claim("claim to park", 2, 1h),
            on_group("park", [=](const Group& group) { group.nack(*held); }),
            on_group("retry", [](const Group& group) { group.retry(1); }),
            configure_group({.max_attempts = 1, .dead_letter = "failed"}),
            claim("claim briefly", 2, 1ms),
            claim("claim and move a dead letter", 1, 1h),
            on_feed("trim under a group", "jobs", [](const Feed& of) { of.trim({.keep = 1}); })};
}

void move_cursor(Bench& bench) {
    bench.log().cursors().save(bench.log().feed("a").key(), "mailer", Position::tip(), 0).value();
}

void back_up(Bench& bench) {
    backup(bench.log(), bench.folder / "backup");
}

void close_and_shrink(Bench& bench) {
    bench.opened.reset();
    shrink(bench.folder / "log");
}

/// Throws unless the file is sound and takes an append.
Contents examine(const std::string& path) {
    if (const Verdict verdict = verify(path); !verdict.damage.empty()) {
        throw std::runtime_error{verdict.damage.front().message};
    }
    const Log log = Log::open(path, {.access = Access::write, .upkeep = false});
    Contents contents = contents_of(log);
    if (const Feed feed = log.feed("a"); !feed.get(feed.append({.type = "later"}))) {
        throw std::runtime_error{"a further append is lost"};
    }
    return contents;
}

} // namespace

const Log& Bench::log() {
    if (!opened) {
        opened = Log::open(folder / "log", {.durability = durability,
                                            .source = "/bench",
                                            .upkeep = false,
                                            .clock = [this] { return now; }});
    }
    return *opened;
}

std::optional<Error> Bench::run_elsewhere(const std::function<void(Bench&)>& step) {
    Shim& shim = Shim::active();
    return shim.run_in_child([&] {
        const auto fault = std::exchange(shim.fault, std::nullopt);
        opened.reset();
        log();
        shim.fault = fault;
        step(*this);
    });
}

std::vector<Step> mixed_workload(std::uint64_t seed) {
    std::mt19937_64 random{seed};
    const Drafts repeated = some_events(3, 500, random);
    std::vector<Step> steps{
        {"create", &Bench::log},
        append("append to a new feed", "a", some_events(1, 200, random)),
        append("append to the last segment", "a", some_events(5, 4000, random)),
        append("append several segments", "a", some_events(20, 10'000, random)),
        {"move a cursor", move_cursor},
        configure("b", {.max_events = 6, .dedup_window = 1h}),
        append("append with origins", "b", repeated),
        append("append duplicates", "b", repeated),
        transact(some_events(2, 3000, random)),
        append("append past retention", "b", some_events(5, 9000, random)),
        schedule("schedule", "a", some_events(4, 3000, random), {.in = 3s}),
        schedule("schedule for a new feed", "c", some_events(2, 200, random), {.in = 1s}),
        schedule("schedule with a key", "a", some_events(1, 200, random), {.in = 1s, .key = "k"}),
        schedule("replace a request", "a", some_events(5, 9000, random), {.in = 1h, .key = "k"}),
        deliver(),
        schedule("schedule to cancel", "c", some_events(1, 200, random), {.in = 1h, .key = "k"}),
        on_feed("cancel", "c", [](const Feed& of) { of.cancel("k"); }),
        trim("a", 18),
        append("append a tombstone", "a", tombstone("1")),
        erase("a", "2"),
        {"back up", back_up},
        configure("a", {.tombstone_age = 1s, .compress_after = 1s}),
        {"compress and shrink in use", [](Bench& bench) { shrink(bench.log()); }},
        compact("a"),
        configure("b", {.max_age = 10s}),
        {"close and shrink", close_and_shrink},
        append("append to the shrunk file", "a", some_events(3, 20'000, random)),
        append("append once more", "a", some_events(1, 200, random)),
        {"expire by age", [](Bench& bench) { bench.log().maintain(); }, Halfway::trimmed},
        drop("a"),
        append("append to a dropped feed", "a", some_events(4, 9000, random)),
    };
    std::ranges::copy(group_steps(some_events(6, 2000, random)), std::back_inserter(steps));
    steps.push_back(on_group("remove a group", &Group::remove));
    return steps;
}

std::vector<Step> journal_workload(std::uint64_t seed, bool two_processes) {
    std::mt19937_64 random{seed};
    std::vector<Step> steps{{"create", &Bench::log}};
    for (int number = 0; number < 18; ++number) {
        // Records of one size lie where those of earlier generations did.
        const Drafts drafts =
            Drafts::parse(R"({"type":"t","data":")" + std::string(15'000, 'x') + "\"}");
        Step step = append("append to the journal", "a",
                           number < 14 ? drafts : some_events(2, 6000, random));
        if (two_processes && number % 3 == 1) {
            step.run = [run = step.run](Bench& bench) {
                if (const auto error = bench.run_elsewhere(run)) {
                    throw Error{*error};
                }
            };
        }
        steps.push_back(step);
    }
    steps.push_back({"move a cursor", move_cursor});
    steps.push_back(
        {"lower the cap", [](Bench& bench) { bench.log().set_max_file_bytes(1'500'000); }});
    steps.push_back(append("append to smaller rings", "a", some_events(1, 200, random)));
    steps.push_back(append("append to the journal", "a", some_events(1, 200, random)));
    steps.push_back({"lift the cap", [](Bench& bench) { bench.log().set_max_file_bytes({}); }});
    steps.push_back(append("append to larger rings", "a", some_events(4, 30'000, random)));
    steps.push_back(append("append to the journal", "a", some_events(1, 200, random)));
    return steps;
}

std::vector<Step> upgrade_workload(std::uint64_t seed) {
    std::mt19937_64 random{seed};
    return {{.name = "upgrade", .run = &Bench::log, .opens = true},
            append("extend a segment of format 1", "jobs", some_events(1, 200, random)),
            append("append after the upgrade", "jobs", some_events(2, 2000, random))};
}

Image format1_image() {
    return {{"log", run({"gzip", "-dc", FORMAT1_SAMPLE}).out}};
}

std::vector<Step> bulk_workload() {
    std::mt19937_64 random{1};
    Drafts drafts;
    for (int index = 0; index < 210; ++index) {
        drafts.add(event_about(index % 2 == 0 ? "even" : "odd", 33'000, random));
    }
    return {{"create", &Bench::log},
            append("append in bulk", "a", drafts),
            trim("a", 140),
            erase("a", "odd"),
            append("append a tombstone", "a", tombstone("even")),
            configure("a", {.tombstone_age = 1s}),
            compact("a"),
            schedule("schedule in bulk", "b", drafts.slice(0, 40), {.in = 3s}),
            schedule("schedule more in bulk", "b", drafts.slice(40, 80), {.in = 1s}),
            schedule("schedule for later", "b", drafts.slice(80, 81), {.in = 1h}),
            deliver()};
}

void rehearse(const std::vector<Step>& steps, Durability durability,
              const std::function<void(const Rehearsal&)>& visit, const Image& start) {
    Bench bench{.folder = {}, .durability = durability};
    write_image(bench.folder.path(), start);
    Disk disk{bench.folder.path()};
    // Opening for reading syncs nothing that a step may have failed to.
    const auto read = [&] {
        return contents_of(Log::open(bench.folder / "log", {.access = Access::read}));
    };
    Contents contents = start.empty() ? Contents{} : read();
    for (const Step& step : steps) {
        bench.now += 1s;
        Rehearsal rehearsal{step, bench.now, read_image(bench.folder.path()), disk, contents};
        {
            Shim shim{bench.folder.path()};
            step.run(bench);
            rehearsal.calls = std::move(shim.calls);
        }
        rehearsal.after = contents = read();
        for (const Call& call : rehearsal.calls) {
            disk.apply(call);
        }
        if (std::mt19937_64 random; disk.cut(1, random) != read_image(bench.folder.path())) {
            throw std::logic_error{"the shim missed a call of the step: " + step.name};
        }
        visit(rehearsal);
    }
}

std::string flaw_in(const Image& image, const Rehearsal& rehearsal, const Contents* settled,
                    std::span<const Rehearsal> lost) {
    if (!image.contains("log")) {
        return rehearsal.start.empty() && !settled ? "" : "the log is gone";
    }
    const bool backing_up = rehearsal.step.name == "back up";
    const Scratch folder;
    write_image(folder.path(), image);
    // Nothing syncs the lock file, so it may hold anything.
    write_file(folder / "log-lock", std::string(65'568, '\x5A'));
    try {
        const Contents found = examine(folder / "log");
        const auto allows = [&](const Rehearsal& step) { return step.allows(found); };
        if (!(settled ? found == *settled : allows(rehearsal)) &&
            std::ranges::none_of(lost, allows)) {
            return "the log holds other contents than were acknowledged";
        }
        if (backing_up && image.contains("backup") &&
            examine(folder / "backup") != rehearsal.after) {
            return "the backup differs from the log";
        }
    } catch (const std::exception& error) {
        return error.what();
    }
    return backing_up && settled == &rehearsal.after && !image.contains("backup")
               ? "the backup is gone"
               : "";
}

} // namespace feedlog::test
