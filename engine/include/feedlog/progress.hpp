#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>

namespace feedlog {

/// The progress of a long operation, in units that it chooses. Another thread may read it
/// meanwhile.
struct Progress {
    std::atomic<std::uint64_t> done = 0;
    std::atomic<std::uint64_t> total = 0; ///< An estimate, or 0 if there is none.
};

/// Lets the caller watch and cancel a long operation. A cancelled operation throws `cancelled`, and
/// leaves the log consistent.
struct Control {
    Progress* progress = nullptr;
    std::stop_token stop{};
};

} // namespace feedlog
