#include "flags/command_line.hpp"

#include "console/output.hpp"
#include "flags/assignments.hpp"
#include "flags/log_address.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <deque>

namespace feedlog::tools {
namespace {

std::vector<Parameter> operands_of(const Command& command) {
    std::vector<Parameter> operands = command.parameters;
    std::erase_if(operands, std::mem_fn(&Parameter::is_flag));
    return operands;
}

/// CLI11 is not told which operands are required, since a feed's URL may stand for two of them.
class Help : public CLI::Formatter {
public:
    Help(const std::string& invocation, const Command& command) : usage_{"Usage: " + invocation} {
        label("Positionals", "Arguments");
        label("POSITIONALS", "Arguments");
        column_width(28);
        for (const Parameter& operand : operands_of(command)) {
            const std::string name =
                operand.name + (operand.occurs == Occurs::repeatedly ? "..." : "");
            usage_ += operand.occurs == Occurs::once ? ' ' + name : " [" + name + ']';
        }
        usage_ += command.run ? " [OPTIONS]" : " COMMAND";
        usage_ += command.read_command ? " -- COMMAND...\n" : "\n";
        if (command.configurable) {
            footer_ = "\nEach option is also a variable, such as FEEDLOG_LISTEN, and a key in the "
                      "config file,\nsuch as listen. A flag beats a variable, which beats the "
                      "file.\n";
        }
        footer_ += "\nExample:\n  " + command.example + '\n';
    }

    /// The footer is added here, since newer versions of CLI11 would break the example's line.
    std::string make_help(const CLI::App* app, std::string name,
                          CLI::AppFormatMode mode) const override {
        std::string help = Formatter::make_help(app, std::move(name), mode);
        help.resize(help.find_last_not_of('\n') + 1);
        return help + '\n' + footer_;
    }

    std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
        return usage_;
    }

    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_type_name().empty() ? "" : ' ' + option->get_type_name();
    }

private:
    std::string usage_;
    std::string footer_;
};

void declare(CLI::App& app, const Parameter& parameter) {
    if (parameter.is_flag() && parameter.value_name.empty()) {
        app.add_flag(parameter.name)->description(parameter.help)->group(parameter.group);
        return;
    }
    CLI::Option* const option = app.add_option(parameter.name)->description(parameter.help);
    option->type_name(parameter.value_name)->group(parameter.group);
    option->required(parameter.is_flag() && parameter.occurs == Occurs::once);
    if (parameter.occurs == Occurs::repeatedly) {
        option->take_all()->allow_extra_args(!parameter.is_flag());
    }
}

void describe(CLI::App& app, const std::string& invocation, const Command& command) {
    app.formatter(std::make_shared<Help>(invocation, command));
    for (const Parameter& parameter : command.parameters) {
        declare(app, parameter);
    }
    if (command.configurable) {
        declare(app, Parameter{"--config", "FILE.toml", "Read options from this file", {}});
    }
}

void declare(CLI::App& program, const Command& command) {
    const std::size_t space = command.name.find(' ');
    CLI::App& parent = space == std::string::npos
                           ? program
                           : *program.get_subcommand(command.name.substr(0, space));
    CLI::App& app = *parent.add_subcommand(command.name.substr(space + 1), command.summary);
    app.group("Commands")->require_subcommand(command.run ? 0 : 1);
    describe(app, program.get_name() + ' ' + command.name, command);
}

/// The innermost subcommand that the arguments name, or the program if they name none.
struct ChosenCommand {
    explicit ChosenCommand(const CLI::App& program)
        : app{&program}, invocation{program.get_name()} {
        while (!app->get_subcommands().empty()) {
            app = app->get_subcommands().front();
            name += (name.empty() ? "" : " ") + app->get_name();
            invocation += ' ' + app->get_name();
        }
    }

    [[noreturn]] void refuse(const std::string& cause) const {
        throw Error{ErrorCode::invalid_argument, cause + ": see `" + invocation + " --help`"};
    }

    const CLI::App* app;
    std::string invocation;
    std::string name;
};

/// Assigns the positional arguments to the operands. `FEED` is skipped after a feed's URL.
Assignments assign_operands(const ChosenCommand& choice, const Command& command) {
    std::vector<Parameter> operands = operands_of(command);
    std::deque<std::string> words;
    for (const Parameter& operand : operands) {
        std::ranges::copy(choice.app->get_option(operand.name)->results(),
                          std::back_inserter(words));
    }
    if (!words.empty() && is_feed_url(words.front())) {
        std::erase_if(operands, [](const Parameter& operand) { return operand.name == "FEED"; });
    }
    Assignments assignments;
    for (const Parameter& operand : operands) {
        if (!words.empty()) {
            const auto end = operand.occurs == Occurs::repeatedly ? words.end() : words.begin() + 1;
            assignments.push_back({operand.name, operand.name, {words.begin(), end}});
            words.erase(words.begin(), end);
        } else if (operand.occurs == Occurs::once) {
            choice.refuse(operand.name + " is required");
        }
    }
    if (!words.empty()) {
        choice.refuse("the URL names the feed, so " + quote(words.front()) +
                      " is one word too many");
    }
    return assignments;
}

Assignments assignments_of(const ChosenCommand& choice, const Command& command) {
    Assignments assignments = assign_operands(choice, command);
    for (const CLI::Option* option : choice.app->get_options()) {
        if (option->nonpositional() && !option->empty()) {
            assignments.push_back({option->get_name(), option->get_name(), option->results()});
        }
    }
    return assignments;
}

[[noreturn]] void refuse(const ChosenCommand& choice, const CLI::ParseError& error) {
    if (choice.app->get_require_subcommand_min() == 0) {
        choice.refuse(error.what());
    }
    const auto unknown = choice.app->remaining();
    choice.refuse(unknown.empty() ? "name a command"
                                  : quote(unknown.front()) + " is not a command");
}

/// The number of arguments before a child command's. CLI11 must not see the rest, since it would
/// split a word such as `[a,b]`.
int count_own(const std::vector<Command>& commands, int argc, const char* const* argv) {
    const auto chosen = std::ranges::find(commands, argc > 1 ? argv[1] : "", &Command::name);
    return chosen != commands.end() && chosen->read_command
               ? static_cast<int>(std::find(argv, argv + argc, std::string_view{"--"}) - argv)
               : argc;
}

void add_standard_flags(CLI::App& program) {
    program.option_defaults()->group("Options");
    program.set_help_flag("-h,--help", "Print this help");
    program.set_version_flag("--version", program.get_name() + " " FEEDLOG_VERSION,
                             "Print the version");
}

/// Returns false if the arguments asked for the help or the version, which is then printed.
bool parse_arguments(CLI::App& program, int argc, const char* const* argv) {
    try {
        program.parse(argc, argv);
        return true;
    } catch (const CLI::Success& request) {
        std::ostringstream text;
        program.exit(request, text);
        print(text.str());
        return false;
    } catch (const CLI::ParseError& error) {
        refuse(ChosenCommand{program}, error);
    }
}

} // namespace

void run_sole_command(const Command& command, int argc, const char* const* argv) {
    CLI::App program{command.summary, command.name};
    add_standard_flags(program);
    describe(program, command.name, command);
    if (parse_arguments(program, argc, argv)) {
        assign(command, assignments_of(ChosenCommand{program}, command));
        command.run();
    }
}

void run_command_line(const std::vector<Command>& commands, int argc, const char* const* argv) {
    CLI::App program{"A durable event feed in one file", "feedlog"};
    add_standard_flags(program);
    describe(program, program.get_name(),
             {.name = {}, .summary = {}, .example = commands.front().example});
    for (const Command& command : commands) {
        declare(program, command);
    }
    program.require_subcommand(1);

    const int own = count_own(commands, argc, argv);
    if (!parse_arguments(program, own, argv)) {
        return;
    }
    const ChosenCommand choice{program};
    const Command& command = *std::ranges::find(commands, choice.name, &Command::name);
    if (command.read_command) {
        if (own + 1 >= argc) {
            choice.refuse("give the command to run after --");
        }
        command.read_command({argv + own + 1, argv + argc});
    }
    assign(command, assignments_of(choice, command));
    command.run();
}

} // namespace feedlog::tools
