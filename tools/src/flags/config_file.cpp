#include "flags/assignments.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <toml++/toml.h>

#include <fstream>
#include <system_error>

namespace feedlog::tools {
namespace {

constexpr std::size_t max_config_bytes = std::size_t{1} << 20;

[[noreturn]] void refuse_line(const std::string& location, std::string_view cause) {
    throw Error{ErrorCode::invalid_argument, fmt::format("{}: {}", location, cause)};
}

std::string read_text(const std::string& path) {
    std::ifstream file{path, std::ios::binary};
    std::string text(max_config_bytes + 1, '\0');
    file.read(text.data(), std::ssize(text));
    if (file.good()) {
        refuse_line(path, "a config file may have at most 1 MiB");
    }
    if (!file.eof()) {
        refuse_line("cannot read the config file " + quote(path),
                    std::generic_category().message(errno));
    }
    text.resize(static_cast<std::size_t>(file.gcount()));
    return text;
}

std::string location_of(const std::string& path, const toml::source_region& source) {
    return fmt::format("{}, line {}", path, source.begin.line);
}

toml::table parse(const std::string& path) {
    try {
        return toml::parse(read_text(path));
    } catch (const toml::parse_error& error) {
        refuse_line(location_of(path, error.source()),
                    fmt::format("this is not TOML in UTF-8: {}", error.description()));
    }
}

std::string text_of(const toml::node& value, const std::string& origin) {
    if (const auto* text = value.as_string()) {
        return text->get();
    }
    if (const auto* number = value.as_integer()) {
        return std::to_string(number->get());
    }
    if (const auto* flag = value.as_boolean()) {
        return flag->get() ? "true" : "false";
    }
    refuse_line(origin, "write a string, a whole number, true or false, and use no [section]");
}

} // namespace

Assignments read_config_file(const std::string& path) {
    Assignments assignments;
    for (const auto& [key, value] : parse(path)) {
        Assignment assignment{"--" + std::string{key.str()},
                              location_of(path, key.source()) + ", key " + quote(key.str()),
                              {}};
        if (const auto* items = value.as_array()) {
            for (const toml::node& item : *items) {
                assignment.values.push_back(text_of(item, assignment.origin));
            }
        } else {
            assignment.values.push_back(text_of(value, assignment.origin));
        }
        assignments.push_back(std::move(assignment));
    }
    return assignments;
}

} // namespace feedlog::tools
