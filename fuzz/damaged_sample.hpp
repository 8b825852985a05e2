#pragma once

#include "sample_file.hpp"

namespace feedlog::fuzz {

/// The sample file, with the faults that a fuzzer's input lists.
struct DamagedSample {
    explicit DamagedSample(std::string_view input);

    std::string bytes;

    /// The events that must not go missing unreported. Those of a damaged journal are not among
    /// them, since that can look like a power cut before their commits.
    const EventsByFeed* events = nullptr;

    /// How many pages hold the well-formed contents of another time or place. Several of those can
    /// make up an earlier state of the file, which nothing tells from the right one.
    std::size_t stale_pages = 0;

    /// Whether a key and another byte of its record have changed, in a leaf that is still well
    /// formed. Nothing may then tell whose record it was.
    bool has_garbled_record = false;
};

} // namespace feedlog::fuzz
