#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace feedlog {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The bytes in the character that starts `text`, or 0 if it is not UTF-8.
std::size_t character_size(std::string_view text);

/// Whether UTF-8 text holds U+0000 to U+001F or U+007F to U+009F.
bool has_control_character(std::string_view text);

/// Says for each byte whether it is one of `characters`.
constexpr std::array<bool, 256> table_of(std::string_view characters) {
    std::array<bool, 256> table{};
    for (const char c : characters) {
        table[static_cast<unsigned char>(c)] = true;
    }
    return table;
}

inline char lower_case(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

} // namespace feedlog
