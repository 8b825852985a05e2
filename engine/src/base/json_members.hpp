#pragma once

#include "base/invalid_input.hpp"
#include "base/json_scanner.hpp"

#include <feedlog/id.hpp>
#include <feedlog/text.hpp>
#include <feedlog/units.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <vector>

namespace feedlog {

inline constexpr std::string_view example_id = "1766656800123-0";

/// The members of a request body, as views of its text. A JSON parser would round the numbers in a
/// filter, so this uses the scanner.
class Members {
public:
    enum class Others { refused, ignored };

    Members(std::string_view json, const std::vector<std::string_view>& known,
            Others others = Others::refused) try {
        JsonScanner scanner{json};
        if (scanner.peek() == '{') {
            for (bool more = scanner.enter('}'); more; more = scanner.next('}')) {
                const std::string name = scanner.name().to_text();
                const JsonValue value = scanner.value();
                const bool is_known = std::ranges::count(known, name) > 0;
                if (is_known && !members_.emplace(name, value).second) {
                    throw refusal(name, "is given twice");
                }
                if (!is_known && others == Others::refused) {
                    throw refusal(name, fmt::format("is unknown: there are {}",
                                                    fmt::join(known.begin(), known.end(), ", ")));
                }
            }
        } else if (scanner.peek() != '\0') {
            throw InvalidInput{"it does not start with {"};
        }
        scanner.expect_end();
    } catch (const InvalidInput& cause) {
        throw Error{ErrorCode::invalid_argument,
                    std::string{"the request is not a JSON object: "} + cause.what()};
    }

    std::optional<JsonValue> value(std::string_view name) const {
        const auto member = members_.find(name);
        return member == members_.end() || member->second.is_null() ? std::nullopt
                                                                    : std::optional{member->second};
    }

    /// Whether the member is there, even as null.
    bool has(std::string_view name) const { return members_.contains(name); }

    /// How many members are not null.
    std::ptrdiff_t count_of_values() const {
        return std::ranges::count_if(members_,
                                     [](const auto& member) { return !member.second.is_null(); });
    }

    /// For a member whose absence would drop a safeguard, so that an unset value is a mistake.
    void refuse_null(std::string_view name) const {
        if (has(name) && !value(name)) {
            throw refusal(name, "is null: give a value, or leave it out");
        }
    }

    std::optional<std::string> text(std::string_view name, std::string_view example) const {
        const auto found = value(name);
        if (found && !found->is_string()) {
            throw refusal(name, fmt::format("must be a string, such as \"{}\"", example));
        }
        return found ? std::optional{found->to_text()} : std::nullopt;
    }

    /// A string, or an array of one or more. There are none if it is absent.
    std::vector<std::string> texts(std::string_view name) const {
        const auto given = value(name);
        if (!given) {
            return {};
        }
        const auto values = given->is_array() ? elements(name, SIZE_MAX) : std::vector{*given};
        if (values.empty() || !std::ranges::all_of(values, &JsonValue::is_string)) {
            throw refusal(name, "must be a string, or an array of one or more");
        }
        std::vector<std::string> found(values.size());
        std::ranges::transform(values, found.begin(), &JsonValue::to_text);
        return found;
    }

    /// What `parse` makes of a string.
    template <class Parse>
    auto parsed(std::string_view name, std::string_view example, const Parse& parse) const {
        const auto found = text(name, example);
        try {
            return found ? std::optional{parse(*found)} : std::nullopt;
        } catch (const Error& error) {
            throw refusal(name, std::string{"is wrong: "} + error.what());
        }
    }

    std::optional<Duration> duration(std::string_view name) const {
        return parsed(name, "30s", parse_duration);
    }

    /// An id, or `$` for the tip.
    std::optional<Position> position(std::string_view name) const {
        return parsed(name, example_id, [](const std::string& text) {
            return text == "$" ? Position::tip() : Position{Id::parse(text)};
        });
    }

    template <class Number>
    Number number(std::string_view name, Number otherwise, Number least = 0) const {
        const auto found = value(name);
        if (!found) {
            return otherwise;
        }
        Number number = 0;
        const char* const end = found->text.end();
        const auto result = std::from_chars(found->text.begin(), end, number);
        if (result.ec != std::errc{} || result.ptr != end || number < least) {
            throw refusal(name, fmt::format("must be a whole number from {} to {}", least,
                                            std::numeric_limits<Number>::max()));
        }
        return number;
    }

    /// The elements of an array. There are none if it is absent.
    std::vector<JsonValue> elements(std::string_view name, std::size_t most) const {
        const auto array = value(name);
        if (array && !array->is_array()) {
            throw refusal(name, "must be an array");
        }
        std::vector<JsonValue> found;
        JsonScanner scanner{array ? array->text : "[]"};
        scanner.peek();
        for (bool more = scanner.enter(']'); more; more = scanner.next(']')) {
            if (found.size() == most) {
                throw refusal(name, fmt::format("has over {} elements", most));
            }
            found.push_back(scanner.value());
        }
        return found;
    }

    bool flag(std::string_view name) const {
        const auto found = value(name);
        if (found && !found->is_boolean()) {
            throw refusal(name, "must be true or false");
        }
        return found && found->text == "true";
    }

    static Error refusal(std::string_view name, std::string_view problem) {
        return {ErrorCode::invalid_argument, fmt::format("the member {} {}", quote(name), problem)};
    }

private:
    std::map<std::string, JsonValue, std::less<>> members_;
};

} // namespace feedlog
