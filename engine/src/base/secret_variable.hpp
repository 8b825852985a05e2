#pragma once

#include <algorithm>
#include <string_view>

namespace feedlog {

/// Whether a stored setting may name this environment variable. The prefix keeps whoever can change
/// a log from using a server's other secrets.
inline bool is_secret_variable(std::string_view name) {
    constexpr std::string_view prefix = "FEEDLOG_SECRET_";
    constexpr std::size_t max_bytes = 200;
    return name.starts_with(prefix) && name != prefix && name.size() <= max_bytes &&
           std::ranges::all_of(name, [](char c) {
               return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                      c == '_';
           });
}

} // namespace feedlog
