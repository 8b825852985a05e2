#pragma once

#include "harness/workload.hpp"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace feedlog::bench {

/// What one side measured in one round, by name, such as `events_per_s` or `p99_us`.
using Figures = std::map<std::string, double>;

struct Side {
    std::string name;
    std::function<Figures()> measure;
};

/// Registers a benchmark. Each repetition is one round, in which the sides take turns and another
/// goes first, so that a machine whose speed drifts slows them alike. Its counters are named
/// `side.figure`. An exception fails it.
void compare(const std::string& name, std::vector<Side> sides);

/// Registers a benchmark of one round, for figures that do not depend on time.
void measure_once(const std::string& name, std::function<Figures()> measure);

/// Each program defines this, and calls `compare` in it.
void register_rows();

/// Fails the benchmark with `fault` unless `holds`.
void expect(bool holds, const std::string& fault);

class Stopwatch {
public:
    Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The value that `share` of the samples do not exceed.
double percentile(std::vector<double> samples, double share);

} // namespace feedlog::bench
