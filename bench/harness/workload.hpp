#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::bench {

using Seconds = std::chrono::duration<double>;
using Events = std::span<const std::string>;

/// The next `count` events, at most 1,000, of a cycle that all sides of a comparison get. They are
/// orders of 287 bytes, or the lines of the file that BENCH_EVENTS names.
class EventCycle {
public:
    explicit EventCycle(std::size_t start = 0) : next_{start} {}
    Events next(std::size_t count);

private:
    std::size_t next_;
};

/// Orders whose subjects are drawn at random from this many. With 0, each has its own.
class OrdersBySubject {
public:
    explicit OrdersBySubject(std::size_t subjects);

    /// They last until the next call. There are at most 1,000.
    Events next(std::size_t count);

    /// The subject of some event so far.
    std::string some_subject();

    static std::string_view subject_in(std::string_view event);

private:
    std::size_t subjects_;
    std::size_t made_ = 0;
    std::mt19937_64 random_{1};
    std::vector<std::string> events_;
};

/// The bytes in the cycle's mean event.
std::size_t mean_event_bytes();

/// `count`, or a thousandth of it where BENCH_SHORT asks only whether the benchmarks work.
std::size_t scaled(std::size_t count);

/// How long one side works in one round.
Seconds turn();

/// A new folder in the working folder, which is removed with everything in it.
class Folder {
public:
    Folder();
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder();

    const std::filesystem::path& path() const { return path_; }
    std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

} // namespace feedlog::bench
