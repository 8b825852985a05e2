#include "commands/commands.hpp"
#include "console/crash.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

#include <feedlog/files.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog::tools {
namespace {

struct VerifyFlags {
    std::string file;
    std::optional<std::string> salvage;
    bool json = false;
};

boost::json::object json_of(const Verdict& verdict) {
    const auto text_of = [](Id id) { return to_string(id); };
    boost::json::array list;
    for (const Damage& damage : verdict.damage) {
        const auto feed = damage.feed.empty() ? std::nullopt : std::optional{damage.feed};
        list.push_back({{"message", printable(damage.message)},
                        {"feed", or_null(feed)},
                        {"after", or_null(damage.after, text_of)},
                        {"through", or_null(damage.through, text_of)}});
    }
    return {{"sound", list.empty()},
            {"feeds", verdict.feeds},
            {"events", verdict.events},
            {"damage", list}};
}

void print_text(const Verdict& verdict, const VerifyFlags& flags) {
    for (const Damage& damage : verdict.damage) {
        print(printable(damage.message) + '\n');
    }
    const std::string sound =
        count_of_events(verdict.events) + " in " + count_of(verdict.feeds, "feed");
    if (verdict.damage.empty()) {
        print(fmt::format("{} is sound: {}\n", printable(flags.file), sound));
    } else if (!flags.salvage) {
        print(sound + " can still be read\n");
    }
    if (flags.salvage) {
        print(fmt::format("copied {} to {}\n", sound, printable(*flags.salvage)));
    }
}

void verify(const VerifyFlags& flags) {
    continue_in_child(flags.file);
    const Verdict verdict =
        with_progress(flags.salvage ? "salvaging" : "verifying", [&](const Control& control) {
            return flags.salvage ? salvage(flags.file, *flags.salvage, control)
                                 : feedlog::verify(flags.file, control);
        });
    if (flags.json) {
        print_json(json_of(verdict));
    } else {
        print_text(verdict, flags);
    }
    if (!verdict.damage.empty()) {
        throw Error{ErrorCode::damaged,
                    fmt::format("{} is damaged in {}{}", flags.file,
                                count_of(verdict.damage.size(), "place"),
                                flags.salvage ? "" : ": --salvage NEW copies out what is sound")};
    }
}

} // namespace

Command verify_command() {
    const auto flags = std::make_shared<VerifyFlags>();
    return {.name = "verify",
            .summary = "Check every checksum and invariant, and salvage a damaged log",
            .example = "feedlog verify shop.feedlog --salvage rescued.feedlog",
            .parameters = {local_file_operand(flags->file),
                           {"--salvage", "NEW", "Also copy what is sound to this new file",
                            into(flags->salvage, parse_new_file)},
                           json_flag(flags->json)},
            .run = [flags] { verify(*flags); }};
}

} // namespace feedlog::tools
