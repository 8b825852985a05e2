#include "commands/append_sender.hpp"
#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"
#include "internal/input_reader.hpp"
#include "process/last_words.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <variant>

namespace feedlog::tools {
namespace {

struct AppendFlags {
    LogAddress address;
    std::vector<std::filesystem::path> inputs{"-"};
    InputReaderOptions input;
    ScheduleOptions schedule;
    bool print_ids = false;
    bool json = false;

    bool schedules() const { return schedule.at || schedule.in; }
};

class Appender {
public:
    explicit Appender(const AppendFlags& flags) : flags_{flags} {}

    void run() {
        const LastWords last_words{[this] { report_signal(); }};
        try {
            take_all();
            sender_.finish();
            if (!sender_.is_open()) {
                std::visit([](const auto& empty) { empty.create(); }, sender_.feed());
            }
            if (sender_.log() && flags_.schedules()) {
                deliver_due(*sender_.log());
            }
            report();
        } catch (const Error& error) {
            const bool unsure = error.code() == ErrorCode::outcome_unknown;
            throw Error{error.code(),
                        fmt::format("{} ({} {}{})", error.what(), verb(), unsure ? "at least " : "",
                                    count_of_events(appended_))};
        }
    }

private:
    std::string verb() const { return flags_.schedules() ? "scheduled" : "appended"; }

    void take_all() {
        const bool typed =
            ::isatty(STDIN_FILENO) == 1 && std::ranges::count(flags_.inputs, "-") > 0;
        ProgressLine line{"appending", !typed && (!flags_.print_ids || output_is_file())};
        const auto take = [&](const Drafts& drafts) {
            if (line.progress().done == 0) {
                choose_producer(drafts.size());
            }
            const std::uint64_t done = line.progress().done;
            if (done >= resumed_after_) {
                commit(drafts);
            } else if (done + drafts.size() > resumed_after_) {
                commit(drafts.slice(resumed_after_ - done, drafts.size()));
            }
            line.progress().done += drafts.size();
        };
        read_inputs(flags_.inputs, flags_.input, take,
                    [&](const Drafts& drafts) { events_in_files_ += drafts.size(); });
    }

    /// An import is safe to repeat as it is, and a single commit cannot stop halfway. A server may
    /// need a chunk in several.
    void choose_producer(std::size_t first_chunk) {
        if (!flags_.schedules() && !flags_.input.drafts.keep_ids) {
            const bool may_stop = events_in_files_ > (flags_.address.is_remote() ? 1 : first_chunk);
            resumed_after_ = sender_.start(flags_.inputs, flags_.input, may_stop);
        }
    }

    /// Waits for a commit under way, and lets no other begin, so that the count is the last.
    void report_signal() {
        const bool is_exact =
            committing_.try_lock_until(std::chrono::system_clock::now() + std::chrono::seconds{2});
        print_message(fmt::format("feedlog: stopped by a signal ({} {}{})", verb(),
                                  is_exact ? "" : "at least ", count_of_events(appended_)));
    }

    void commit(const Drafts& drafts) {
        try {
            const std::scoped_lock lock{committing_};
            if (flags_.schedules()) {
                count(
                    std::visit([&](const auto& to) { return to.schedule(drafts, flags_.schedule); },
                               sender_.feed()));
            } else {
                count(sender_.append(drafts));
            }
        } catch (const Error& error) {
            if (error.code() == ErrorCode::too_large && !error.index() && drafts.size() > 1) {
                commit(drafts.slice(0, drafts.size() / 2));
                commit(drafts.slice(drafts.size() / 2, drafts.size()));
            } else if (const auto index = error.index(); index && flags_.address.is_remote()) {
                throw Error{
                    error.code(),
                    fmt::format("the server refused event number {} of the input: {}",
                                resumed_after_ + appended_ + duplicates_ + skipped_ + *index + 1,
                                error.what())};
            } else {
                throw;
            }
        }
    }

    void count(const Scheduled& request) {
        appended_ += request.count;
        last_due_ = request.at;
    }

    void count(const AppendResult& result) {
        appended_ += result.appended();
        duplicates_ += result.duplicates;
        skipped_ += result.skipped;
        if (flags_.print_ids) {
            std::string lines;
            for (const Id id : result.ids) {
                lines += flags_.json ? json_string(to_string(id)) : to_string(id);
                lines += '\n';
            }
            // A closed pipe is ignored, since stopping here would silently drop the remaining
            // input.
            print(lines);
        }
    }

    void report() {
        if (flags_.print_ids && !flags_.json) {
            print_message(sentence());
        } else {
            print_result(flags_.json, json(), sentence());
        }
    }

    boost::json::object json() const {
        if (flags_.schedules()) {
            return {{"scheduled", appended_.load()}, {"at", or_null(last_due_, format_time)}};
        }
        return {{"appended", appended_.load()}, {"duplicates", duplicates_}, {"skipped", skipped_}};
    }

    std::string sentence() {
        std::string text =
            verb() + ' ' + count_of_events(appended_) + (flags_.schedules() ? " for " : " to ") +
            quote(std::visit([](const auto& to) { return to.name(); }, sender_.feed()));
        if (last_due_) {
            text += " at " + format_time(*last_due_);
        }
        if (duplicates_ > 0) {
            text += fmt::format(", {} already there", duplicates_);
        }
        if (skipped_ > 0) {
            text += fmt::format(", {} skipped in a range that was removed", skipped_);
        }
        return text;
    }

    const AppendFlags& flags_;
    AppendSender sender_{flags_.address};
    std::optional<Time> last_due_;
    std::uint64_t events_in_files_ = 0;
    std::uint64_t resumed_after_ = 0; ///< The events that an earlier run has stored.
    std::timed_mutex committing_;
    std::atomic<std::uint64_t> appended_ = 0; ///< With `--at` or `--in`, the number scheduled.
    std::uint64_t duplicates_ = 0;
    std::uint64_t skipped_ = 0;
};

void append(const AppendFlags& flags) {
    require_usage(!flags.schedule.at || !flags.schedule.in, "give only one of --at and --in");
    require_usage(!flags.schedules() || !(flags.input.drafts.keep_ids || flags.print_ids),
                  "scheduled events get their ids when they fall due, so --at and --in do not go "
                  "with --keep-ids or --print-ids");
    if (flags.schedules()) {
        flags.schedule.check();
    }
    Appender{flags}.run();
}

std::vector<Parameter> parameters(AppendFlags& flags) {
    auto& [input, drafts] = flags.input;
    const std::vector<Parameter> own{
        {"INPUT", "", "Files of events. None, or -, is standard input",
         each_into(flags.inputs, parse_text), Occurs::repeatedly},
        {"--type", "TYPE", "Wrap plain JSON records as the data of events of this type",
         into(input.wrap_type, parse_text)},
        {"--subject-from", "POINTER", "With --type: where a record has its subject, such as /id",
         into(input.subject_from, parse_text)},
        {"--keep-ids", "", "Import: keep each event's <ms>-<seq> id",
         into(drafts.keep_ids, parse_switch)},
        {"--at", "TIME", "Schedule the events for this time, such as 2026-12-25T10:00:00Z",
         into(flags.schedule.at, parse_time)},
        {"--in", "DURATION", "Schedule the events for this long from now, such as 30m",
         into(flags.schedule.in, parse_duration)},
        {"--max-event-size", "SIZE", "The largest event (default 1MiB)",
         into(drafts.max_event_bytes, parse_positive_size)},
        {"--print-ids", "", "Print each event's id once it is committed",
         into(flags.print_ids, parse_switch)},
        json_flag(flags.json),
    };
    return flags.address.parameters(Occurs::once) + own;
}

} // namespace

Command append_command() {
    const auto flags = std::make_shared<AppendFlags>();
    return {.name = "append",
            .summary = "Append events from files or standard input",
            .example = R"(echo '{"type":"order.placed"}' | feedlog append shop.feedlog orders)",
            .parameters = parameters(*flags),
            .run = [flags] { append(*flags); }};
}

} // namespace feedlog::tools
