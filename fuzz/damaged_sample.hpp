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

    std::size_t harmed_pages = 0;

    /// Whether a page may hold well-formed contents from another time or place.
    bool has_stale_page = false;

    /// Whether a key and another byte of its record have changed, in a leaf that is still well
    /// formed. Nothing may then tell whose record it was.
    bool has_garbled_record = false;
};

} // namespace feedlog::fuzz
