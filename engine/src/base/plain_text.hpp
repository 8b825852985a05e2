#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace feedlog {

/// Whether a byte is printable ASCII that a JSON string holds with no escape.
inline bool is_plain(char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

/// The number of plain bytes that start `text`. Most bytes of most events pass through here.
inline std::size_t plain_prefix(std::string_view text) {
    std::size_t size = 0;
#ifdef __SSE2__
    for (; size + 16 <= text.size(); size += 16) {
        __v16qi bytes;
        std::memcpy(&bytes, text.data() + size, sizeof bytes);
        const auto marks = (bytes < ' ') | (bytes == 0x7F) | (bytes == '"') | (bytes == '\\');
        if (const int bits = _mm_movemask_epi8(std::bit_cast<__m128i>(marks)); bits != 0) {
            return size + static_cast<std::size_t>(std::countr_zero(static_cast<unsigned>(bits)));
        }
    }
#endif
    while (size < text.size() && is_plain(text[size])) {
        ++size;
    }
    return size;
}

} // namespace feedlog
