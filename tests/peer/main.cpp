// Another process on a log, for tests. It opens the file and then obeys one command a line. Each
// step, the opening too, is answered with one line: `ok`, a value, or an error's code and message.

#include "peer/bank.hpp"
#include "peer/crew.hpp"
#include "peer/labour.hpp"
#include "peer/ordered_labour.hpp"
#include "peer/race.hpp"
#include "storage/keys.hpp"
#include "store/open_log.hpp"
#include "store/opening.hpp"
#include "support/sample_log.hpp"

#include <unistd.h>

#include <csignal>
#include <iostream>
#include <sstream>

namespace {

using namespace feedlog;

/// Copies the id of each event of "f" to two other feeds, a few at a time, until it is caught up.
void transform(const Log& log, std::size_t limit) {
    const Feed input = log.feed("f");
    for (;;) {
        const auto cursor = log.cursors().load(input.key(), "transform").value_or(Cursor{});
        const Batch batch = input.read({.after = cursor.position, .limit = limit});
        if (batch.empty()) {
            return;
        }
        Transaction transaction;
        for (const auto& event : batch) {
            transaction.append(log.feed("left"), {.type = "t", .subject = to_string(event.id())});
            transaction.append(log.feed("right"), {.type = "t", .subject = to_string(event.id())});
        }
        transaction.advance(input.key(), "transform", batch.position(), cursor.version);
        std::ignore = log.commit(transaction);
    }
}

/// Prints a writer's name for each of its batches, until the process is killed.
void work(const Log& log, std::uint64_t number) {
    const test::Crew crew{log, std::to_string(number), [](const std::string& writer) {
                              const std::string line = writer + '\n';
                              std::ignore = ::write(STDOUT_FILENO, line.data(), line.size());
                          }};
    ::pause();
}

/// Stops in the middle of a write that would damage the log, and stays there until it is killed.
void hold_write_lock(const Log& log) {
    // Only the commit queue keeps this write apart from those of the process's upkeep thread.
    OpenLog::of(log.feed("ledger")).write([](WriteContext& write) {
        write.transaction().erase(keys::marker("ledger"));
        std::cout << "holding\n" << std::flush;
        std::ignore = std::raise(SIGSTOP);
    });
}

std::string obey(const Log& log, const std::string& line) {
    std::istringstream words{line};
    std::string verb;
    std::uint64_t number = 0;
    std::size_t data_bytes = 8;
    words >> verb >> number >> data_bytes;
    const Feed feed = log.feed("f");
    static std::optional<KeptLease> kept;
    if (verb == "append") {
        feed.append(test::sample_events(number, data_bytes));
    } else if (verb == "offer") {
        return to_string(feed.append({.type = "t", .id = std::to_string(number)}));
    } else if (verb == "transform") {
        transform(log, number);
    } else if (verb == "race") {
        return test::race(log, number);
    } else if (verb == "lease") {
        const Duration duration{number};
        const auto lease = log.leases().acquire("l", {duration, std::chrono::minutes{5}}).value();
        kept.emplace(log.leases(), lease, duration);
        return std::to_string(lease.fence);
    } else if (verb == "release") {
        kept.reset();
    } else if (verb == "labour") {
        test::labour(log, number);
    } else if (verb == "labour_in_order") {
        test::labour_in_order(log, number);
    } else if (verb == "transfer") {
        test::transfer_money(log, number);
    } else if (verb == "nack") {
        feed.group("g").nack({"c" + std::to_string(number)}).value();
    } else if (verb == "retry") {
        feed.group("g").retry(number);
    } else if (verb == "count") {
        return std::to_string(test::read_ids(feed).size());
    } else if (verb == "size") {
        return std::to_string(feed.info().count);
    } else if (verb == "keep") {
        feed.trim({.keep = number});
    } else if (verb == "empty") {
        log.feed(line.substr(verb.size() + 1)).trim({.keep = 0});
    } else if (verb == "drop") {
        feed.drop();
    } else if (verb == "cap") {
        log.set_max_file_bytes(number);
    } else if (verb == "check") {
        log.check_writable();
    } else if (verb == "backup") {
        backup(log, log.path().parent_path() / "small/copy");
    } else if (verb == "work") {
        work(log, number);
    } else if (verb == "hold") {
        hold_write_lock(log);
    } else if (verb == "pin") {
        static const auto store = open_store(log.path(), {});
        static const Txn snapshot = store->environment().read();
    } else {
        return "unknown command";
    }
    return "ok";
}

void answer(const std::function<std::string()>& step) {
    try {
        std::cout << step();
    } catch (const Error& error) {
        std::cout << to_string(error.code()) << ": " << error.what();
    }
    std::cout << '\n' << std::flush;
}

} // namespace

int main(int argc, char** argv) {
    std::signal(SIGXFSZ, SIG_IGN);
    std::optional<Log> log;
    answer([&] {
        log = Log::open(argv[1], {.access = argc > 2 ? Access::read : Access::create});
        return "ok";
    });
    for (std::string line; log && std::getline(std::cin, line);) {
        answer([&] { return obey(*log, line); });
    }
}
