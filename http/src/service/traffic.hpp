#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace feedlog::http {

/// What a server counts about its clients. Any thread may count and read.
struct Traffic {
    using Count = std::atomic<std::uint64_t>;
    static constexpr int status_end = 600;

    Count accepted = 0;
    Count connections = 0; ///< Those that are open, and have not become streams.
    Count streams = 0;
    Count stream_failures = 0;
    std::array<Count, status_end> responses{}; ///< By status.

    void count_response(int status) {
        responses.at(static_cast<std::size_t>(status)).fetch_add(1, std::memory_order_relaxed);
    }
};

} // namespace feedlog::http
