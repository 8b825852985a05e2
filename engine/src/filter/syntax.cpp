#include "filter/syntax.hpp"

#include "base/invalid_input.hpp"
#include "filter/value.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <set>

namespace feedlog::filtering {
namespace {

constexpr std::size_t max_tests = 256;
constexpr std::size_t max_regexes = 16;
constexpr std::size_t max_regex_instructions = 10'000;

/// Steps over a value that may hold `levels` of objects and arrays.
void check_value(JsonScanner& scanner, std::size_t levels) {
    const char opener = scanner.peek();
    if (opener != '{' && opener != '[') {
        const JsonValue value = scanner.value();
        if (value.is_number() && !Decimal{value.text}.in_range()) {
            throw InvalidInput{"the number's exponent has more than 15 digits", value.text.begin()};
        }
        return;
    }
    if (levels == 0) {
        throw InvalidInput{
            fmt::format("it is nested more than {} levels deep: flatten it", max_filter_nesting)};
    }
    const char closer = opener == '{' ? '}' : ']';
    for (bool more = scanner.enter(closer); more; more = scanner.next(closer)) {
        if (opener == '{') {
            scanner.name();
        }
        check_value(scanner, levels - 1);
    }
}

void check_json(std::string_view json) {
    JsonScanner scanner{json};
    try {
        // The outermost array is no level, so that joining filters never makes them too deep.
        check_value(scanner, max_filter_nesting + (scanner.peek() == '[' ? 1 : 0));
        scanner.expect_end();
    } catch (const InvalidInput& refusal) {
        const std::size_t offset = refusal.place()
                                       ? static_cast<std::size_t>(refusal.place() - json.data())
                                       : scanner.bytes_read();
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("filter at byte {}: {}", offset + 1, refusal.what())};
    }
}

std::string place_of(const Part& part) {
    return part.parent ? place_of(*part.parent) + '/' + part.name : "";
}

} // namespace

Part Part::root(std::string_view json) {
    if (json.size() > max_filter_bytes) {
        Part{}.refuse(
            fmt::format("it has {} bytes, and the limit is {}", json.size(), max_filter_bytes));
    }
    check_json(json);
    return {JsonScanner{json}.value(), "", nullptr};
}

std::vector<Part> Part::members(std::string_view example) const {
    JsonScanner scanner{value.text};
    if (!value.is_object() || !scanner.enter('}')) {
        refuse(fmt::format("must be an object that is not empty, as in {}", example));
    }
    std::vector<Part> parts;
    std::set<std::string> names;
    for (bool more = true; more; more = scanner.next('}')) {
        std::string key = scanner.name().to_text();
        if (!names.insert(key).second) {
            refuse(quote(key) + " is given twice: put each in an expression of its own");
        }
        parts.push_back({scanner.value(), std::move(key), this});
    }
    return parts;
}

std::vector<Part> Part::elements(std::string_view example) const {
    JsonScanner scanner{value.text};
    if (!value.is_array() || !scanner.enter(']')) {
        refuse(fmt::format("must be an array that is not empty, as in {}", example));
    }
    std::vector<Part> parts;
    for (bool more = true; more; more = scanner.next(']')) {
        parts.push_back({scanner.value(), std::to_string(parts.size()), this});
    }
    return parts;
}

std::string Part::text() const {
    if (!value.is_string()) {
        refuse("must be a string, in double quotes");
    }
    return value.to_text();
}

void Part::refuse(std::string_view cause) const {
    const std::string place = parent ? " at " + printable(place_of(*this)) : "";
    throw Error{ErrorCode::invalid_argument, fmt::format("filter{}: {}", place, cause)};
}

void Budget::add_test(const Part& part) {
    if (++tests_ > max_tests) {
        part.refuse(fmt::format(R"(a filter holds at most {} tests: list values with "in", or )"
                                R"(with "exact" inside one "any")",
                                max_tests));
    }
}

void Budget::add_regex(const Part& part, std::size_t instructions) {
    if (++regexes_ > max_regexes) {
        part.refuse(fmt::format("a filter holds at most {} regexes", max_regexes));
    }
    instructions_ += instructions;
    if (instructions_ > max_regex_instructions) {
        part.refuse(fmt::format("a filter's regexes compile to at most {} instructions in all: "
                                "use fewer or shorter repetitions",
                                max_regex_instructions));
    }
}

} // namespace feedlog::filtering
