#pragma once

#include "flags/command.hpp"

#include <feedlog/log.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace feedlog::tools {

/// Throws `invalid_argument` with the message unless the condition holds.
void require_usage(bool holds, const std::string& message);

/// The same unless exactly one of the flags with these names was given.
void require_one_of(std::initializer_list<bool> given, const std::string& names);

/// The parts between the separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);

// Each parser throws `invalid_argument` with a message that quotes the text and says what is valid.

std::string parse_text(const std::string& text);
std::string parse_feed_name(const std::string& text);
std::string parse_consumer_name(const std::string& text);
std::string parse_group_name(const std::string& text);
bool parse_switch(const std::string& text);
std::uint64_t parse_count(const std::string& text);
std::uint64_t parse_positive_size(const std::string& text);

/// An RFC 3339 time, a date in UTC, or an age such as `15m`.
Time parse_time_or_age(const std::string& text);

/// `oldest`, `tip`, `$` or an id. Any text counts as an id, since other servers have other forms.
Position parse_position(const std::string& text);

/// Where a seek goes: a position, or just before the events that were appended from a time on.
struct SeekTarget {
    Position position{};
    std::optional<Time> time{};
};

/// As `parse_position`. If the text is also a time or an age, that is set too.
SeekTarget parse_seek_target(const std::string& text);

/// `NAME=VARIABLE`. The message does not repeat the text, which may be a secret.
SecretHeader parse_secret_header(const std::string& text);

std::uint64_t parse_positive_count(const std::string& text);
ContentMode parse_mode(const std::string& text);
Durability parse_durability(const std::string& text);

/// A parser that accepts only these words.
std::function<std::string(const std::string&)> one_of(std::vector<std::string> words);

Parameter json_flag(bool& json);
Parameter dry_run_flag(bool& dry_run);

template <typename Value, typename Parser>
ValueReader into(Value& target, Parser parse) {
    return [&target, parse = std::move(parse)](const std::vector<std::string>& values) {
        target = parse(values.front());
    };
}

template <typename Value, typename Parser>
ValueReader each_into(std::vector<Value>& target, Parser parse) {
    return [&target, parse = std::move(parse)](const std::vector<std::string>& values) {
        target.clear();
        for (const std::string& value : values) {
            target.emplace_back(parse(value));
        }
    };
}

} // namespace feedlog::tools
