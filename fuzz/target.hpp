#pragma once

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace feedlog::fuzz {

// A target takes any bytes, and throws if a property does not hold for them.

void answers(std::string_view input);
void batches(std::string_view input);
void binary_mode(std::string_view input);
void broker_messages(std::string_view input);
void broker_places(std::string_view input);
void connection(std::string_view input);
void credentials(std::string_view input);
void events(std::string_view input);
void files(std::string_view input);
void filters(std::string_view input);
void journal(std::string_view input);
void monitor(std::string_view input);
void segments(std::string_view input);
void signatures(std::string_view input);
void units(std::string_view input);

struct Target {
    std::string_view name; ///< Also that of its folder in `corpus`.
    void (*run)(std::string_view input);
};

inline constexpr auto targets = std::to_array<Target>({
    {"answers", answers},
    {"batches", batches},
    {"binary_mode", binary_mode},
    {"broker_messages", broker_messages},
    {"broker_places", broker_places},
    {"connection", connection},
    {"credentials", credentials},
    {"events", events},
    {"files", files},
    {"filters", filters},
    {"journal", journal},
    {"monitor", monitor},
    {"segments", segments},
    {"signatures", signatures},
    {"units", units},
});

inline void require(bool holds, const char* property) {
    if (!holds) {
        throw std::logic_error{std::string{"it does not hold that "} + property};
    }
}

/// What `work` returns, or nothing if it refuses with one of `codes` and a message fit to be shown.
template <class Work>
auto unless_refused(std::initializer_list<ErrorCode> codes, const Work& work)
    -> std::optional<decltype(work())> {
    try {
        return work();
    } catch (const Error& error) {
        if (std::ranges::find(codes, error.code()) == codes.end()) {
            throw;
        }
        require(printable(error.what()) == error.what(), "a message is printable");
        return std::nullopt;
    }
}

/// The input in pieces of a size that it picks itself. Each is a copy with no spare bytes, so that
/// AddressSanitizer sees a read past its end.
inline std::vector<std::vector<char>> pieces_of(std::string_view input) {
    const std::size_t size = 1 + std::hash<std::string_view>{}(input) % 13;
    std::vector<std::vector<char>> pieces;
    for (std::size_t at = 0; at < input.size(); at += size) {
        const auto piece = input.substr(at, size);
        pieces.emplace_back(piece.begin(), piece.end());
    }
    return pieces;
}

/// Takes a line off the front of `text`.
inline std::string_view take_line(std::string_view& text, std::string_view end = "\n") {
    const auto line = text.substr(0, text.find(end));
    text.remove_prefix(std::min(text.size(), line.size() + end.size()));
    return line;
}

} // namespace feedlog::fuzz
