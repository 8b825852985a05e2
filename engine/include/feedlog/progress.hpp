#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>

namespace feedlog {

/// How far long work has come, in units of its own. Another thread may read it meanwhile.
struct Progress {
    std::atomic<std::uint64_t> done = 0;
    std::atomic<std::uint64_t> total = 0; ///< An estimate, or 0 if there is none.
};

/// Follows and ends long work. Work that is stopped throws `cancelled`, and leaves the log sound.
struct Control {
    Progress* progress = nullptr;
    std::stop_token stop{};
};

} // namespace feedlog
