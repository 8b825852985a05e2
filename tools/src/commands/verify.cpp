#include "commands/commands.hpp"
#include "console/output.hpp"
#include "console/progress_line.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"

#include <feedlog/files.hpp>
#include <feedlog/text.hpp>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

namespace feedlog::tools {
namespace {

struct VerifyFlags {
    std::string file;
    std::optional<std::string> salvage;
    bool repair = false;
    bool json = false;
};

void print_text(const Verdict& verdict, const VerifyFlags& flags) {
    for (const Damage& damage : verdict.damage) {
        print(printable(damage.message) + '\n');
    }
    for (const std::string& note : verdict.notes) {
        print(printable(note) + '\n');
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
    require_usage(!flags.repair || !flags.salvage, "give --repair or --salvage, not both");
    const Verdict verdict =
        with_progress(flags.salvage ? "salvaging" : "verifying", [&](const Control& control) {
            if (flags.repair) {
                return repair(Log::open(flags.file, {.access = Access::write, .upkeep = false}),
                              control);
            }
            return flags.salvage ? salvage(flags.file, *flags.salvage, control)
                                 : feedlog::verify(flags.file, control);
        });
    if (flags.json) {
        print_json(boost::json::parse(to_json(verdict)).as_object());
    } else {
        print_text(verdict, flags);
    }
    if (!verdict.damage.empty()) {
        throw Error{
            ErrorCode::damaged,
            fmt::format(
                "{} is damaged in {}{}", flags.file, count_of(verdict.damage.size(), "place"),
                flags.salvage ? ""
                : flags.repair
                    ? " that cannot be repaired: --salvage NEW copies out what is left"
                    : ": --repair mends what it can, and --salvage NEW copies out what is left")};
    }
}

} // namespace

Command verify_command() {
    const auto flags = std::make_shared<VerifyFlags>();
    return {.name = "verify",
            .summary = "Check a log, and repair or salvage a damaged one",
            .example = "feedlog verify shop.feedlog --salvage rescued.feedlog",
            .parameters = {local_file_operand(flags->file),
                           {"--repair", "", "Mend damaged segments and derived records in place",
                            into(flags->repair, parse_switch)},
                           {"--salvage", "NEW", "Copy all that is left to this new file",
                            into(flags->salvage, parse_new_file)},
                           json_flag(flags->json)},
            .run = [flags] { verify(*flags); }};
}

} // namespace feedlog::tools
