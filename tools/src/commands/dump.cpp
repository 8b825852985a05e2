#include "commands/commands.hpp"
#include "commands/named_feed.hpp"
#include "console/output.hpp"
#include "flags/values.hpp"

#include <feedlog/text.hpp>

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace feedlog::tools {
namespace {

struct DumpFlags {
    std::string file;
    std::optional<std::string> feed;
    std::string format = "ndjson";
    Position after;
    std::uint64_t limit = UINT64_MAX;
};

/// Prints events one a line, alone or as the elements of an array.
class EventPrinter {
public:
    explicit EventPrinter(bool array) : array_{array} {}

    void add(const Event& event) {
        if (array_) {
            text_ += count_ == 0 ? "[\n" : ",\n";
        }
        // JSON may hold DEL and the C1 controls as they are. Only a terminal gets them escaped,
        // since a file or a pipe must get the stored bytes.
        if (terminal_) {
            text_ += printable(event.json());
        } else {
            text_ += event.json();
        }
        text_ += array_ ? "" : "\n";
        ++count_;
    }

    std::uint64_t count() const { return count_; }

    /// Returns false if nobody reads any more.
    bool flush() { return print(std::exchange(text_, {})); }

    void finish() const {
        if (array_) {
            print(count_ == 0 ? "[]\n" : "\n]\n");
        }
    }

private:
    bool array_;
    bool terminal_ = ::isatty(STDOUT_FILENO) == 1;
    std::uint64_t count_ = 0;
    std::string text_;
};

void dump(const DumpFlags& flags) {
    const Log log = Log::open(flags.file, {.access = Access::read, .upkeep = false});
    const Feed feed = named_feed(log, flags.feed);
    const Id last = feed.tip();
    EventPrinter printer{flags.format == "json"};
    ReadOptions range{.after = flags.after};
    for (bool more = flags.limit > 0; more;) {
        range.limit = std::min(range.limit, flags.limit - printer.count());
        const Batch batch = feed.read(range);
        if (batch.gap()) {
            tell("feedlog: warning: events after " + to_string(range.after) + " through " +
                 to_string(*batch.gap()) + " were removed");
        }
        const bool within = batch.position().id() < last;
        for (const Event& event : batch) {
            if (within || event.id() <= last) {
                printer.add(event);
            }
        }
        more = printer.flush() && within && batch.cut() && printer.count() < flags.limit;
        range.after = batch.position();
    }
    printer.finish();
}

std::vector<Parameter> parameters(DumpFlags& flags) {
    return {
        {"FILE", "", "The log", into(flags.file, parse_text), Occurs::once},
        {"FEED", "", "The feed. It may be left out if the log has only one",
         into(flags.feed, parse_feed_name)},
        {"--format", "ndjson|json", "One event a line (default), or one array",
         into(flags.format, one_of({"ndjson", "json"}))},
        {"--after", "ID", "Start after this id", into(flags.after, Id::parse)},
        {"--limit", "N", "Print at most this many events", into(flags.limit, parse_count)},
    };
}

} // namespace

Command dump_command() {
    const auto flags = std::make_shared<DumpFlags>();
    return {.name = "dump",
            .summary = "Print a feed's events, oldest first",
            .example = "feedlog dump shop.feedlog orders --limit 10",
            .parameters = parameters(*flags),
            .run = [flags] { dump(*flags); }};
}

} // namespace feedlog::tools
