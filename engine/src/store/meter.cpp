#include "store/meter.hpp"

namespace feedlog {

namespace {

Histogram histogram_with(std::initializer_list<double> bounds) {
    Histogram histogram;
    for (const double bound : bounds) {
        histogram.buckets.push_back({.bound = bound});
    }
    return histogram;
}

void add_value(Histogram& histogram, double value) {
    for (Histogram::Bucket& bucket : histogram.buckets) {
        bucket.count += value <= bucket.bound ? 1 : 0;
    }
    histogram.count += 1;
    histogram.sum += value;
}

} // namespace

Meter::Meter()
    : commits_{.commit_seconds = histogram_with({0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005,
                                                 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}),
               .group_size = histogram_with({1, 2, 4, 8, 16, 32, 64, 256, 1024})} {}

void Meter::note_commit(std::chrono::nanoseconds time, std::size_t jobs, std::uint64_t events) {
    const std::scoped_lock lock{mutex_};
    add_value(commits_.commit_seconds, std::chrono::duration<double>{time}.count());
    add_value(commits_.group_size, static_cast<double>(jobs));
    commits_.appended_events += events;
}

void Meter::note_failed_commit() {
    const std::scoped_lock lock{mutex_};
    ++commits_.failed_commits;
}

void Meter::note_read(const Batch& batch) {
    read_batches_.fetch_add(1, std::memory_order_relaxed);
    if (!batch.empty()) {
        read_events_.fetch_add(batch.size(), std::memory_order_relaxed);
        read_bytes_.fetch_add(batch.json().size(), std::memory_order_relaxed);
    }
}

Statistics Meter::totals() const {
    const std::scoped_lock lock{mutex_};
    Statistics totals = commits_;
    totals.read_batches = read_batches_;
    totals.read_events = read_events_;
    totals.read_bytes = read_bytes_;
    return totals;
}

} // namespace feedlog
