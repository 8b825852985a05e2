#pragma once

#include <feedlog/statistics.hpp>

#include <atomic>
#include <chrono>
#include <mutex>

namespace feedlog {

/// Keeps a store's `Statistics`. Any thread may call it. It counts by the commit and by the batch,
/// never by the event.
class Meter {
public:
    Meter();

    void note_commit(std::chrono::nanoseconds time, std::size_t jobs, std::uint64_t events);
    void note_failed_commit();
    void note_read(const Batch& batch);

    /// Every member but `waiters`, which the caller fills in.
    Statistics totals() const;

private:
    mutable std::mutex mutex_;
    Statistics commits_;

    // Readers take no lock that a commit takes.
    std::atomic<std::uint64_t> read_batches_ = 0;
    std::atomic<std::uint64_t> read_events_ = 0;
    std::atomic<std::uint64_t> read_bytes_ = 0;
};

} // namespace feedlog
