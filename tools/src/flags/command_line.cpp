#include "flags/command_line.hpp"

#include "console/output.hpp"
#include "flags/sources.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace feedlog::tools {
namespace {

void declare(CLI::App& app, const Parameter& parameter) {
    if (parameter.is_flag() && parameter.value_name.empty()) {
        app.add_flag(parameter.name)->description(parameter.help);
        return;
    }
    CLI::Option* const option = app.add_option(parameter.name)->description(parameter.help);
    option->type_name(parameter.value_name)->required(parameter.occurs == Occurs::once);
    if (parameter.occurs == Occurs::repeatedly) {
        option->take_all()->allow_extra_args(!parameter.is_flag());
    }
}

void declare(CLI::App& program, const Command& command) {
    CLI::App& app = *program.add_subcommand(command.name, command.summary)->group("Commands");
    for (const Parameter& parameter : command.parameters) {
        declare(app, parameter);
    }
    std::string footer = "Example:\n  " + command.example;
    if (command.configurable) {
        declare(app, Parameter{"--config", "FILE.toml", "Read options from this file", {}});
        footer.insert(0, "Each option is also a variable, such as FEEDLOG_LISTEN, and a key in the "
                         "config file,\nsuch as listen. A flag beats a variable, which beats the "
                         "file.\n\n");
    }
    app.footer(footer);
}

Assignments given_to(const CLI::App& app) {
    Assignments assignments;
    for (const CLI::Option* option : app.get_options()) {
        if (!option->empty()) {
            assignments.push_back({option->get_name(), option->get_name(), option->results()});
        }
    }
    return assignments;
}

[[noreturn]] void refuse(const CLI::App& program, const CLI::ParseError& error) {
    std::string cause = error.what();
    std::string help = "feedlog --help";
    if (const auto chosen = program.get_subcommands(); !chosen.empty()) {
        help = "feedlog " + chosen.front()->get_name() + " --help";
    } else if (const auto unknown = program.remaining(); !unknown.empty()) {
        cause = quote(unknown.front()) + " is not a command";
    }
    throw Error{ErrorCode::invalid_argument, cause + ": see `" + help + "`"};
}

} // namespace

void run_command_line(const std::vector<Command>& commands, int argc, const char* const* argv) {
    CLI::App program{"A durable event feed in one file", "feedlog"};
    program.set_help_flag("-h,--help", "Print this help");
    program.set_version_flag("--version", "feedlog " FEEDLOG_VERSION, "Print the version");
    program.get_formatter()->label("SUBCOMMAND", "COMMAND");
    for (const Command& command : commands) {
        declare(program, command);
    }
    program.require_subcommand(1)->footer("Example:\n  " + commands.front().example);

    try {
        program.parse(argc, argv);
    } catch (const CLI::Success& request) {
        std::ostringstream text;
        program.exit(request, text);
        print(text.str());
        return;
    } catch (const CLI::ParseError& error) {
        refuse(program, error);
    }
    const CLI::App& chosen = *program.get_subcommands().front();
    const Command& command = *std::ranges::find(commands, chosen.get_name(), &Command::name);
    assign(command, given_to(chosen));
    command.run();
}

} // namespace feedlog::tools
