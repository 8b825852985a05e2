#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

#include <feedlog/text.hpp>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

namespace feedlog::tools {
namespace {

struct DropFlags {
    LogAddress address;
    bool yes = false;
    bool json = false;
};

void confirm(const std::string& what) {
    require_usage(::isatty(STDIN_FILENO) == 1, "to drop " + what + ", add --yes");
    std::cerr << "Drop " << what << "? This cannot be undone. [y/N] ";
    std::string answer;
    std::getline(std::cin, answer);
    if (!boost::iequals(answer, "y") && !boost::iequals(answer, "yes")) {
        throw Error{ErrorCode::cancelled, "nothing was dropped"};
    }
}

std::string with_contents(const FeedInfo& feed) {
    return quote(feed.name) + " with its " + count_of_events(feed.count) +
           (feed.scheduled > 0 ? fmt::format(" and {} scheduled", feed.scheduled) : "");
}

/// A drop that is repeated finds no feed, but still clears the bytes that the first one left.
FeedInfo info_or_finish_drop(const auto& feed) try {
    return feed.info();
} catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) {
        with_progress("dropping", [&](const Control&) { return feed.drop(); });
    }
    throw;
}

void drop(const DropFlags& flags) {
    flags.address.with_feed(Access::write, [&](const auto& feed) {
        if (!flags.yes) {
            confirm(with_contents(feed.info()));
        }
        const FeedInfo info = info_or_finish_drop(feed);
        with_progress("dropping", [&](const Control&) { return feed.drop(); });
        print_result(flags.json, {{"removed", info.count}}, "dropped " + with_contents(info));
    });
}

} // namespace

Command drop_command() {
    const auto flags = std::make_shared<DropFlags>();
    return {.name = "drop",
            .summary = "Remove a feed, with its events, settings, cursors and groups",
            .example = "feedlog drop shop.feedlog orders",
            .parameters = std::vector<Parameter>{{"--yes", "", "Do not ask first",
                                                  into(flags->yes, parse_switch)},
                                                 json_flag(flags->json)} +
                          flags->address.parameters(Occurs::once),
            .run = [flags] { drop(*flags); }};
}

} // namespace feedlog::tools
