#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

// A test tagged [soak] has a quick form, and a long one that `./dev soak` runs.

namespace feedlog::test {

// NOLINTBEGIN(concurrency-mt-unsafe): no test changes the environment.

inline std::size_t rounds(std::size_t quick, std::size_t soak) {
    return std::getenv("SOAK") != nullptr ? soak : quick;
}

/// The same in every run, unless the variable `SEED` gives another.
inline std::uint64_t seed() {
    const char* const text = std::getenv("SEED");
    return text != nullptr ? std::stoull(text) : 1;
}

// NOLINTEND(concurrency-mt-unsafe)

} // namespace feedlog::test
