#pragma once

#include "support/sample_log.hpp"

#include <thread>

namespace feedlog::test {

/// Threads that keep a log busy until they are destroyed. An error ends the process.
///
/// Each writer appends batches to "ledger". Their events have its name as their subject, the
/// batch's number as their type, and their index as their data. The same commit gives "state" the
/// batch's first event, which compaction must keep until the next one comes.
class Crew {
public:
    static constexpr std::size_t batch_size = 5;

    /// Told the name of a writer each time that a batch of it is acknowledged.
    using Report = std::function<void(const std::string& writer)>;

    Crew(const Log& log, const std::string& name, const Report& report) {
        for (const std::string& writer : {name + "a", name + "b"}) {
            repeat([=](std::uint64_t number, auto&) {
                write(log, writer, number);
                report(writer);
            });
        }
        repeat([=](std::uint64_t number, auto&) { tend(log, number); });
        repeat([=](std::uint64_t, const std::stop_token& stop) {
            log.feed("noise").read(
                {.after = Position::tip(), .wait = Duration::max(), .stop = stop});
        });
    }

private:
    void repeat(const std::function<void(std::uint64_t, const std::stop_token&)>& work) {
        threads_.emplace_back([work](const std::stop_token& stop) {
            for (std::uint64_t number = 0; !stop.stop_requested(); ++number) {
                work(number, stop);
            }
        });
    }

    static void write(const Log& log, const std::string& writer, std::uint64_t number) {
        Drafts batch;
        Transaction transaction;
        for (std::size_t index = 0; index < batch_size; ++index) {
            const NewEvent event{
                .type = std::to_string(number), .subject = writer, .data = std::to_string(index)};
            batch.add(event);
            if (index == 0) {
                transaction.append(log.feed("state"), event);
            }
        }
        transaction.append(log.feed("ledger"), std::move(batch));
        std::ignore = log.commit(transaction).value();
    }

    static void tend(const Log& log, std::uint64_t number) {
        const Feed noise = log.feed("noise");
        noise.append(sample_events(3, number * 977 % 30'000));
        log.feed("state").compact();
        noise.trim({.keep = number % 8});
        log.cursors().save(noise.key(), "crew", Position::tip(), {});
        log.feed("passing").append(sample_events(2));
        log.feed("passing").drop();
    }

    std::vector<std::jthread> threads_;
};

} // namespace feedlog::test
