#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "flags/place.hpp"
#include "flags/values.hpp"

#include <feedlog/intake.hpp>
#include <feedlog/log.hpp>
#include <feedlog/text.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <variant>

namespace feedlog::tools {
namespace {

struct AppendFlags {
    Place place;
    std::vector<std::filesystem::path> inputs{"-"};
    IntakeOptions intake;
    bool print_ids = false;
    bool json = false;
};

class Appender {
public:
    explicit Appender(const AppendFlags& flags) : flags_{flags} {}

    void run() {
        try {
            take_all();
            if (!feed_) {
                std::visit([](const auto& empty) { empty.create(); }, feed());
            }
            report();
        } catch (const Error& error) {
            const bool unsure = error.code() == ErrorCode::outcome_unknown;
            throw Error{error.code(),
                        fmt::format("{} (appended {}{})", error.what(), unsure ? "at least " : "",
                                    count_of_events(appended_))};
        }
    }

private:
    using AnyFeed = std::variant<Feed, http::RemoteFeed>;

    /// The log is opened late, so that refused input creates no file.
    const AnyFeed& feed() {
        if (!feed_) {
            feed_ =
                flags_.place.with_feed(Access::create, [](auto found) { return AnyFeed{found}; });
        }
        return *feed_;
    }

    void take_all() {
        const bool typed =
            ::isatty(STDIN_FILENO) == 1 && std::ranges::count(flags_.inputs, "-") > 0;
        ProgressLine line{"appending", !typed && (!flags_.print_ids || output_is_file())};
        take_in(flags_.inputs, flags_.intake, [&](const Drafts& drafts) {
            commit(drafts);
            line.progress().done += drafts.size();
        });
    }

    void commit(const Drafts& drafts) {
        try {
            count(std::visit([&](const Appendable& to) { return to.append(drafts); }, feed()));
        } catch (const Error& error) {
            if (error.code() == ErrorCode::too_large && !error.index() && drafts.size() > 1) {
                commit(drafts.slice(0, drafts.size() / 2));
                commit(drafts.slice(drafts.size() / 2, drafts.size()));
            } else if (const auto index = error.index(); index && flags_.place.is_remote()) {
                throw Error{error.code(),
                            fmt::format("the server refused event number {} of the input: {}",
                                        appended_ + duplicates_ + skipped_ + *index + 1,
                                        error.what())};
            } else {
                throw;
            }
        }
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
            // Appending goes on if the reader has left: to stop quietly would lose the rest.
            print(lines);
        }
    }

    void report() const {
        const std::string summary =
            flags_.json ? fmt::format(R"({{"appended":{},"duplicates":{},"skipped":{}}})",
                                      appended_, duplicates_, skipped_)
                        : sentence();
        if (flags_.print_ids && !flags_.json) {
            tell(summary);
        } else {
            print(summary + '\n');
        }
    }

    std::string sentence() const {
        std::string text = "appended " + count_of_events(appended_) + " to " +
                           quote(std::visit([](const auto& to) { return to.name(); }, *feed_));
        if (duplicates_ > 0) {
            text += fmt::format(", {} already there", duplicates_);
        }
        if (skipped_ > 0) {
            text += fmt::format(", {} skipped in a range that was removed", skipped_);
        }
        return text;
    }

    const AppendFlags& flags_;
    std::optional<AnyFeed> feed_;
    std::uint64_t appended_ = 0;
    std::uint64_t duplicates_ = 0;
    std::uint64_t skipped_ = 0;
};

std::vector<Parameter> parameters(AppendFlags& flags) {
    auto& [input, drafts] = flags.intake;
    const std::vector<Parameter> own{
        {"INPUT", "", "Files of events. None, or -, is standard input",
         each_into(flags.inputs, parse_text), Occurs::repeatedly},
        {"--type", "TYPE", "Wrap plain JSON records as the data of events of this type",
         into(input.wrap_type, parse_text)},
        {"--subject-from", "POINTER", "With --type: where a record has its subject, such as /id",
         into(input.subject_from, parse_text)},
        {"--keep-ids", "", "Import: keep each event's <ms>-<seq> id",
         into(drafts.keep_ids, parse_switch)},
        {"--max-event-size", "SIZE", "The largest event (default 1MiB)",
         into(drafts.max_event_bytes, parse_positive_size)},
        {"--print-ids", "", "Print each event's id once it is committed",
         into(flags.print_ids, parse_switch)},
        json_flag(flags.json),
    };
    return flags.place.parameters(Occurs::once) + own;
}

} // namespace

Command append_command() {
    const auto flags = std::make_shared<AppendFlags>();
    return {.name = "append",
            .summary = "Append events from files or standard input",
            .example = R"(echo '{"type":"order.placed"}' | feedlog append shop.feedlog orders)",
            .parameters = parameters(*flags),
            .run = [flags] { Appender{*flags}.run(); }};
}

} // namespace feedlog::tools
