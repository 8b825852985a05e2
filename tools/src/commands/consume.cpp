#include "commands/commands.hpp"
#include "console/output.hpp"
#include "flags/log_address.hpp"
#include "flags/range_flags.hpp"
#include "flags/values.hpp"
#include "process/child.hpp"
#include "process/stop_signals.hpp"

#include <feedlog/consumer.hpp>
#include <feedlog/text.hpp>
#include <feedlog/worker.hpp>

#include <fmt/format.h>

namespace feedlog::tools {
namespace {

struct ConsumeFlags {
    LogAddress address;
    RangeFlags filters;
    GapFlag gap;
    std::string name;
    std::string group;
    std::optional<std::string> start;
    std::optional<std::uint64_t> chunk;
    bool once = false;
    std::optional<std::string> cursors;
    std::optional<std::uint64_t> max_attempts;
    std::optional<std::string> dead_letter;
    std::vector<std::string> command;
};

/// The consumer's handler, which runs the user's command for each event or chunk.
class Runner {
public:
    explicit Runner(std::vector<std::string> command) : command_{std::move(command)} {}

    void consume(Consumer& consumer, bool by_chunk) {
        const std::stop_token stop = signals_.first().get_token();
        if (by_chunk) {
            consumer.run_chunks([this](const Batch& chunk) { run(child_for(chunk)); }, stop);
        } else {
            consumer.run([this](const Event& event) { run(child_for(event)); }, stop);
        }
        if (start_failure_) {
            std::rethrow_exception(start_failure_);
        }
    }

    void work(const Worker& worker) {
        worker.run([this](const Event& event) { run(child_for(event)); },
                   signals_.first().get_token());
        if (start_failure_) {
            std::rethrow_exception(start_failure_);
        }
    }

private:
    Child child_for(const Event& event) const {
        return {.words = command_,
                .input = std::string{event.json()} + '\n',
                .variables = {{"CE_ID", to_string(event.position())},
                              {"CE_TYPE", event.attribute("type")},
                              {"CE_SOURCE", event.attribute("source")},
                              {"CE_SUBJECT", event.subject()}}};
    }

    Child child_for(const Batch& chunk) const {
        Child child = child_for(chunk[0]);
        for (auto& [name, value] : child.variables) {
            value.reset();
        }
        for (std::size_t index = 1; index < chunk.size(); ++index) {
            child.input.append(chunk[index].json()) += '\n';
        }
        return child;
    }

    void run(const Child& child) {
        std::optional<std::string> failure;
        try {
            failure = child.run(signals_.second());
        } catch (const std::exception&) {
            // The command could not start, which is not the fault of the event. Requesting a stop
            // keeps the consumer from counting this as an attempt.
            start_failure_ = std::current_exception();
            signals_.first().request_stop();
            throw;
        }
        // Ctrl-C reaches both the command and this process. Handling it first keeps the
        // interrupted command from counting as an attempt.
        signals_.handle_pending();
        if (failure) {
            throw std::runtime_error{*failure};
        }
    }

    std::vector<std::string> command_;
    StopSignals signals_;
    std::exception_ptr start_failure_;
};

void report(const HandlerFailure& failure, const ConsumeFlags& flags) {
    const std::string what =
        fmt::format("{} {}: {}", flags.chunk ? "the chunk that starts with" : "the event",
                    quote(to_string(failure.event.position())), failure.cause);
    if (flags.once && !flags.dead_letter) {
        throw std::runtime_error{what};
    }
    warn(fmt::format("{} (attempt {}{})", what, failure.attempt,
                     failure.dead_lettered ? ", so it went to " + quote(*flags.dead_letter) : ""));
}

BackoffOptions backoff_of(const ConsumeFlags& flags) {
    return {.on_retry = [&flags](const Error& failure, Duration pause) {
        if (flags.once) {
            throw Error{failure};
        }
        warn_of_retry(failure, pause);
    }};
}

ConsumerOptions options_of(const ConsumeFlags& flags) {
    ConsumerOptions options{.start = flags.start == "tip" ? Start::tip : Start::oldest,
                            .filter = flags.filters.range().filter,
                            .follow = !flags.once};
    options.limit = flags.chunk.value_or(options.limit);
    if (!flags.address.is_remote()) {
        // Reloading a local cursor is cheap, so a short wait lets the consumer notice a seek soon.
        options.wait = std::chrono::seconds{1};
    }
    options.on_gap = flags.gap.handler();
    options.on_rewind = flags.gap.rewind_handler();
    options.on_failure = [&flags](const HandlerFailure& failure) { report(failure, flags); };
    options.backoff = backoff_of(flags);
    return options;
}

void work_in_group(const ConsumeFlags& flags) {
    require_usage(
        !flags.start && !flags.filters.is_given() && !flags.max_attempts && !flags.dead_letter,
        "a group has its own start, filter, attempts and dead letters: see `feedlog group create`");
    require_usage(!flags.chunk && !flags.cursors && !flags.gap.stops(),
                  "--chunk, --cursors and --on-gap are for --name");
    Runner runner{flags.command};
    const auto work = [&](const auto& feed) {
        const auto on_failure = [](const HandlerFailure& failure) {
            warn(fmt::format("the event {}: {} (attempt {}{})",
                             quote(to_string(failure.event.position())), failure.cause,
                             failure.attempt,
                             failure.dead_lettered ? ", so it became a dead letter" : ""));
        };
        bool has_failed = false;
        runner.work(Worker{feed.group(flags.group),
                           {.follow = !flags.once,
                            .backoff = backoff_of(flags),
                            .on_failure = [&](const HandlerFailure& failure) {
                                has_failed = true;
                                on_failure(failure);
                            }}});
        if (flags.once && has_failed) {
            throw std::runtime_error{"the command has failed for some events"};
        }
    };
    if (flags.address.is_remote()) {
        work(flags.address.remote_feed());
    } else {
        work(flags.address.feed_in(open_delivering_log(flags.address.location, Access::write)));
    }
}

void consume(const ConsumeFlags& flags) {
    require_one_of({!flags.name.empty(), !flags.group.empty()}, "--name and --group");
    if (!flags.group.empty()) {
        work_in_group(flags);
        return;
    }
    require_usage(flags.max_attempts.has_value() == flags.dead_letter.has_value(),
                  "give --max-attempts and --dead-letter together");
    require_usage(!flags.cursors || flags.address.is_remote(),
                  "--cursors is for a URL: a file keeps the cursors of its own feeds");
    Runner runner{flags.command};
    // The log is the one that keeps the cursor and the dead letters.
    const auto work = [&](const auto& log, const auto& feed) {
        ConsumerOptions options = options_of(flags);
        if (flags.dead_letter) {
            options.dead_letter = DeadLetter{log.feed(*flags.dead_letter), *flags.max_attempts};
        }
        Consumer consumer{feed, log.cursors(), flags.name, std::move(options)};
        runner.consume(consumer, flags.chunk.has_value());
    };
    if (flags.cursors) {
        const http::RemoteFeed feed = flags.address.remote_feed();
        work(open_log(*flags.cursors, Access::create), feed);
    } else if (!flags.address.is_remote()) {
        const Log log = open_delivering_log(flags.address.location, Access::write);
        work(log, flags.address.feed_in(log));
    } else {
        require_usage(flags.address.names_feed(),
                      "name a feed of a feedlog server, or keep the cursor in --cursors FILE");
        flags.address.with_log_and_feed(Access::write, work);
    }
}

std::vector<Parameter> parameters(ConsumeFlags& flags) {
    return std::vector<Parameter>{
               {"--name", "NAME", "The consumer, whose cursor keeps its place",
                into(flags.name, parse_consumer_name)},
               {"--group", "NAME",
                "In place of that, work beside others in this group, which has its own options",
                into(flags.group, parse_group_name)},
               {"--start", "oldest|tip", "Where to start if it has no cursor (default: oldest)",
                into(flags.start, one_of({"oldest", "tip"}))},
               {"--chunk", "N", "Give the command up to N events at a time, one a line",
                into(flags.chunk, parse_positive_count)},
               {"--once", "", "Stop when caught up, or with --name at the first failure",
                into(flags.once, parse_switch)},
               {"--max-attempts", "N", "Give up on an event after N failures",
                into(flags.max_attempts, parse_positive_count)},
               {"--dead-letter", "FEED", "The feed for such events, in the log that has the cursor",
                into(flags.dead_letter, parse_feed_name)},
               flags.gap.parameter(),
               {"--cursors", "FILE", "Keep the cursor in this log, and not on the server",
                into(flags.cursors, parse_new_file), Occurs::at_most_once, "With a URL"},
           } +
           flags.filters.filter_parameters() + flags.address.parameters(Occurs::at_most_once);
}

} // namespace

Command consume_command() {
    const auto flags = std::make_shared<ConsumeFlags>();
    return {.name = "consume",
            .summary = "Run a command for each event, in order and at least once",
            .example = "feedlog consume shop.feedlog orders --name mailer -- ./send-mail",
            .parameters = parameters(*flags),
            .read_command = each_into(flags->command, [](const std::string& word) { return word; }),
            .run = [flags] { consume(*flags); }};
}

} // namespace feedlog::tools
