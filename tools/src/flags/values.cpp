#include "flags/values.hpp"

#include <feedlog/text.hpp>

#include <boost/algorithm/string/split.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

namespace feedlog::tools {
namespace {

[[noreturn]] void refuse(const std::string& text, const std::string& accepted) {
    throw Error{ErrorCode::invalid_argument, quote(text) + " is not " + accepted};
}

} // namespace

void require_usage(bool holds, const std::string& message) {
    if (!holds) {
        throw Error{ErrorCode::invalid_argument, message};
    }
}

void require_one_of(std::initializer_list<bool> given, const std::string& names) {
    require_usage(std::ranges::count(given, true) == 1, "give exactly one of " + names);
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    return boost::split(parts, text, [separator](char c) { return c == separator; });
}

Parameter json_flag(bool& json) {
    return {"--json", "", "Print JSON", into(json, parse_switch)};
}

Parameter dry_run_flag(bool& dry_run) {
    return {"--dry-run", "", "Only say what would be done", into(dry_run, parse_switch)};
}

std::string parse_text(const std::string& text) {
    return text;
}

std::string parse_feed_name(const std::string& text) {
    check_name("feed", text);
    return text;
}

std::string parse_consumer_name(const std::string& text) {
    check_name("consumer", text);
    return text;
}

std::string parse_group_name(const std::string& text) {
    check_name("group", text);
    return text;
}

bool parse_switch(const std::string& text) {
    const std::string word = one_of({"true", "false", "1", "0"})(text);
    return word == "true" || word == "1";
}

std::uint64_t parse_count(const std::string& text) {
    std::uint64_t count = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, failure] = std::from_chars(text.data(), end, count);
    if (failure != std::errc{} || stop != end) {
        refuse(text, "a count: write a whole number, such as 100");
    }
    return count;
}

std::uint64_t parse_positive_size(const std::string& text) {
    const std::uint64_t bytes = parse_size(text);
    if (bytes == 0) {
        refuse(text, "above zero");
    }
    return bytes;
}

Time parse_time_or_age(const std::string& text) {
    constexpr std::size_t date_size = std::string_view{"2026-12-25"}.size();
    try {
        if (text.find('-') == std::string::npos) {
            return system_time() - parse_duration(text);
        }
        return parse_time(text.size() == date_size ? text + "T00:00:00Z" : text);
    } catch (const Error&) {
        refuse(text, "a time: write 2026-12-25T10:00:00Z, 2026-12-25, or an age such as 15m");
    }
}

Position parse_position(const std::string& text) {
    if (text == "oldest") {
        return {};
    }
    return text == "tip" ? Position::tip() : Position::from_text(text);
}

SeekTarget parse_seek_target(const std::string& text) {
    SeekTarget target{parse_position(text)};
    try {
        target.time = parse_time_or_age(text);
    } catch (const Error&) {
        return target;
    }
    return target;
}

SecretHeader parse_secret_header(const std::string& text) {
    const std::size_t equals = text.find('=');
    require_usage(equals != std::string::npos,
                  "write NAME=VARIABLE, as in Authorization=FEEDLOG_SECRET_SHOP");
    return {text.substr(0, equals), text.substr(equals + 1)};
}

std::uint64_t parse_positive_count(const std::string& text) {
    const std::uint64_t count = parse_count(text);
    require_usage(count > 0, "it must be at least 1");
    return count;
}

ContentMode parse_mode(const std::string& text) {
    if (one_of({"structured", "binary", "batch"})(text) == "structured") {
        return ContentMode::structured;
    }
    return text == "binary" ? ContentMode::binary : ContentMode::batch;
}

Durability parse_durability(const std::string& text) {
    return one_of({"disk", "process"})(text) == "disk" ? Durability::disk : Durability::process;
}

std::function<std::string(const std::string&)> one_of(std::vector<std::string> words) {
    return [words = std::move(words)](const std::string& text) {
        if (std::ranges::find(words, text) == words.end()) {
            refuse(text, fmt::format("one of {}", fmt::join(words, ", ")));
        }
        return text;
    };
}

} // namespace feedlog::tools
