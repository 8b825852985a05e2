#pragma once

// A small log that uses every table, for the tests and the fuzzer that damage its pages.

#include <feedlog/feedlog.hpp>

#include <map>

namespace feedlog::fuzz {

inline constexpr std::size_t page_bytes = 4096;

/// The JSON of events, by feed and id.
using EventsByFeed = std::map<std::string, std::map<Id, std::string>>;

struct SampleFile {
    std::string closed;  ///< The file after its last checkpoint.
    std::string crashed; ///< The same with some pages of journal, as a kill leaves it.

    /// The file after each earlier checkpoint, oldest first.
    std::vector<std::string> history;

    EventsByFeed when_closed;
    EventsByFeed when_crashed;

    /// Events that were trimmed or compacted away. Those that were erased or dropped are nowhere.
    EventsByFeed removed;

    static const SampleFile& get();

    /// What a page held before it got its contents in `file`.
    std::string earlier_page(std::string_view file, std::size_t page) const;
};

/// Options with a clock that stands still, so that nothing is due.
OpenOptions sample_options(Access access);

/// All events of a log. Throws if any cannot be read.
EventsByFeed events_in(const Log& log);

} // namespace feedlog::fuzz
