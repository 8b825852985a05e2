#pragma once

// A small log that uses every table, for the tests and the fuzzer that damage its pages.

#include "storage/stored_tree.hpp"

#include <feedlog/feedlog.hpp>

#include <map>

namespace feedlog::fuzz {

inline constexpr std::size_t page_bytes = 4096;

/// The JSON of events.
using EventsById = std::map<Id, std::string>;
using EventsByFeed = std::map<std::string, EventsById>;

struct SampleFile {
    std::string closed;  ///< The file after its last checkpoint.
    std::string crashed; ///< The same with some pages of journal, as a kill leaves it.

    /// The file after each earlier checkpoint, oldest first.
    std::vector<std::string> history;

    EventsByFeed when_closed;
    EventsByFeed when_crashed;

    /// Events that were trimmed or compacted away. Those that were erased or dropped are nowhere.
    EventsByFeed removed;

    /// The `state_of` both files.
    std::vector<std::string> state;

    static const SampleFile& get();

    /// What a page held before it got its contents in `file`.
    std::string earlier_page(std::string_view file, std::size_t page) const;
};

/// Visits the records in the tree of a sound file.
void for_each_stored(const std::string& file, const std::function<void(Record)>& visit);

/// Options with a clock that stands still, so that nothing is due.
OpenOptions sample_options(Access access);

/// All events of a feed or a log. Throws if any cannot be read.
EventsById events_in(const Feed& feed, const Filter& filter = {});
EventsByFeed events_in(const Log& log);

/// What each reader of something other than events gets from the sample, or its error's code.
std::vector<std::string> state_of(const Log& log);

} // namespace feedlog::fuzz
