#pragma once

#include "internal/compression.hpp"
#include "support/scratch.hpp"

#include <feedlog/error.hpp>

namespace feedlog::test {

/// The bytes of a file, followed by what each zstd frame anywhere in it holds.
inline std::string remains_in(const std::string& path) {
    const std::string bytes = read_file(path);
    const std::string magic = "\x28\xB5\x2F\xFD";
    std::string all = bytes;
    for (auto at = bytes.find(magic); at != std::string::npos; at = bytes.find(magic, at + 1)) {
        Decompressor frame{Coding::zstd};
        frame.give(std::string_view{bytes}.substr(at));
        try {
            for (auto part = frame.next(); !part.empty(); part = frame.next()) {
                all += part;
            }
        } catch (const Error&) {
            // What follows a frame is no zstd.
            continue;
        }
    }
    return all;
}

inline bool holds(const std::string& path, std::string_view text) {
    return remains_in(path).find(text) != std::string::npos;
}

} // namespace feedlog::test
