#include "flags/assignments.hpp"

#include "console/output.hpp"
#include "flags/values.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <unistd.h>

#include <algorithm>

namespace feedlog::tools {
namespace {

constexpr std::string_view variable_prefix = "FEEDLOG_";

const Parameter* find_parameter(const Command& command, const std::string& name) {
    const auto found = std::ranges::find(command.parameters, name, &Parameter::name);
    return found == command.parameters.end() ? nullptr : &*found;
}

/// Kubernetes sets such variables in every pod, for each service whose name starts with `feedlog`.
bool describes_a_service(const std::string& variable) {
    return (variable + '_').find("_PORT_") != std::string::npos ||
           variable.ends_with("_SERVICE_HOST");
}

/// Variables that start with `FEEDLOG_` but are not options, and so deserve no warning.
bool has_another_use(const std::string& variable) {
    return variable == "FEEDLOG_TOKEN" || variable == "FEEDLOG_BROKER_PASSWORD" ||
           variable.starts_with("FEEDLOG_SECRET_") || describes_a_service(variable);
}

Assignment read_variable(const Command& command, const std::string& variable,
                         const std::string& value) {
    std::string name = "--" + boost::to_lower_copy(variable.substr(variable_prefix.size()));
    std::ranges::replace(name, '_', '-');
    std::vector<std::string> values{value};
    if (const auto* known = find_parameter(command, name);
        known && known->occurs == Occurs::repeatedly) {
        values = split(value, ',');
        std::ranges::for_each(values, [](std::string& item) { boost::trim(item); });
    }
    return {name, "the variable " + variable, values};
}

Assignments read_environment(const Command& command) {
    Assignments assignments;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry;
        const std::size_t equals = text.find('=');
        const std::string variable = text.substr(0, equals);
        const std::string value = equals == std::string::npos ? "" : text.substr(equals + 1);
        if (!variable.starts_with(variable_prefix) || value.empty()) {
            continue;
        }
        Assignment assignment = read_variable(command, variable, value);
        if (assignment.name == "--config" || find_parameter(command, assignment.name)) {
            assignments.push_back(std::move(assignment));
        } else if (!has_another_use(variable)) {
            warn(assignment.origin + " is ignored: there is no option " + assignment.name);
        }
    }
    return assignments;
}

void read_values(const Command& command, const Assignment& assignment) {
    const Parameter* const parameter = find_parameter(command, assignment.name);
    if (parameter == nullptr) {
        throw Error{ErrorCode::invalid_argument,
                    "there is no such option: `feedlog " + command.name + " --help` lists them"};
    }
    const auto& values = assignment.values;
    require_usage(values.size() == 1 || parameter->occurs == Occurs::repeatedly, "give one value");
    require_usage(std::ranges::count(values, "") == 0, "the value is empty");
    if (!values.empty()) {
        parameter->read(values);
    }
}

void read_all(const Command& command, const Assignments& assignments) {
    for (const Assignment& assignment : assignments) {
        try {
            read_values(command, assignment);
        } catch (const Error& error) {
            throw Error{error.code(), assignment.origin + ": " + error.what()};
        }
    }
}

} // namespace

void assign(const Command& command, const Assignments& command_line) {
    Assignments given = command.configurable ? read_environment(command) : Assignments{};
    given.insert(given.end(), command_line.begin(), command_line.end());

    const auto names_config = [](const Assignment& one) { return one.name == "--config"; };
    std::string config;
    for (const Assignment& assignment : given) {
        config = names_config(assignment) ? assignment.values.front() : config;
    }
    if (std::erase_if(given, names_config) > 0) {
        read_all(command, read_config_file(config));
    }
    read_all(command, given);
}

} // namespace feedlog::tools
