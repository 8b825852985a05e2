#pragma once

#include "support/http_client.hpp"
#include "support/sample_log.hpp"
#include "tools/shop.hpp"

namespace feedlog::test {

/// Events whose data are the numbers from `first` to `last`.
inline std::string numbered(int first, int last) {
    std::string lines;
    for (int number = first; number <= last; ++number) {
        lines += fmt::format("{{\"type\":\"t\",\"data\":{}}}\n", number);
    }
    return lines;
}

inline std::vector<int> numbers(int first, int last) {
    std::vector<int> all;
    for (; first <= last; ++first) {
        all.push_back(first);
    }
    return all;
}

/// The data of the events in what `dump` has printed.
inline std::vector<int> numbers_in(const std::string& dump) {
    constexpr std::string_view name = R"("data":)";
    std::vector<int> found;
    for (auto at = dump.find(name); at != std::string::npos; at = dump.find(name, at + 1)) {
        found.push_back(std::stoi(dump.substr(at + name.size(), 10)));
    }
    return found;
}

inline Feed feed_in(const std::string& file, const std::string& name = "f") {
    return Log::open(file, {.access = Access::read}).feed(name);
}

} // namespace feedlog::test
