#pragma once

#include <boost/endian/conversion.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace feedlog {

/// Whether a byte is printable ASCII that a JSON string holds with no escape.
inline bool is_plain(char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

/// The lowest set bit lies in the first of the eight bytes that is not plain.
inline std::uint64_t mark_not_plain(std::uint64_t bytes) {
    constexpr std::uint64_t each = 0x0101010101010101;
    const std::uint64_t control = bytes - each * ' ';
    const std::uint64_t quotes = (bytes ^ (each * '"')) - each;
    const std::uint64_t escapes = (bytes ^ (each * '\\')) - each;
    return (control | quotes | escapes | bytes | (bytes + each)) & (each * 0x80);
}

/// The number of plain bytes that start `text`. Most bytes of most events pass through here.
inline std::size_t plain_prefix(std::string_view text) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
    std::size_t size = 0;
    for (; size + 8 <= text.size(); size += 8) {
        if (const auto marks = mark_not_plain(boost::endian::load_little_u64(bytes + size));
            marks != 0) {
            return size + static_cast<std::size_t>(std::countr_zero(marks)) / 8;
        }
    }
    while (size < text.size() && is_plain(text[size])) {
        ++size;
    }
    return size;
}

} // namespace feedlog
