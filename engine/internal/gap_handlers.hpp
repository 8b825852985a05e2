#pragma once

#include <feedlog/error.hpp>
#include <feedlog/id.hpp>

namespace feedlog {

/// Options that have `on_gap` and `on_rewind`, with handlers that throw if `on_gap` is not set.
/// A reader that has missed events then stops, unless its caller has chosen to go on.
template <class Options>
Options stopping_at_unhandled_gaps(Options options) {
    if (options.on_gap) {
        return options;
    }
    options.on_gap = [](const Position&, Id through) {
        throw Error{ErrorCode::gap, "the events through " + to_string(through) +
                                        " were removed before they were read: set on_gap to go on"};
    };
    if (!options.on_rewind) {
        options.on_rewind = [](const Position& shared, Id position) {
            throw Error{ErrorCode::rewound, "a restore has discarded the events after " +
                                                to_string(shared) + " through " +
                                                to_string(position) + ": set on_rewind to go on"};
        };
    }
    return options;
}

} // namespace feedlog
