#pragma once

#include <feedlog/backoff.hpp>
#include <feedlog/cursors.hpp>
#include <feedlog/http/delivery.hpp>
#include <feedlog/progress.hpp>
#include <feedlog/range.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace feedlog::http {

struct ReplayOptions {
    Range range{};

    /// At most this many events a second.
    std::optional<double> rate{};

    /// Reproduces the original intervals between events, divided by this factor. They come from the
    /// ids, or from `time` if the ids are not feedlog's.
    std::optional<double> speed{};

    /// Where to keep progress, and under what name. The cursor moves after each delivery. Once it
    /// holds a position, that is the start, unless `after` is a later id. `limit` counts for each
    /// run.
    const CursorStore* cursors = nullptr;
    std::string cursor{};

    /// For temporary failures of the source, the receiver or the cursor store.
    BackoffOptions backoff{};

    /// As `RangeOptions::on_gap`. If it is not set, the replay throws `gap` or `rewound` there.
    std::function<void(const Position& after, Id through)> on_gap{};

    /// Called with the number of events that an import skipped, because the target has removed
    /// their id range.
    std::function<void(std::size_t count)> on_skipped{};

    /// Called with the number of events that the target already had.
    std::function<void(std::size_t count)> on_duplicates{};

    /// As `RangeOptions::on_rewind`.
    std::function<void(const Position& shared, Id position)> on_rewind{};
};

/// Delivers a range of a feed in order and at least once, and returns the number of events.
/// Temporary failures are retried indefinitely. A rejection throws with its own code, and a message
/// that names the event. If someone else moves the cursor, this throws `conflict`.
std::uint64_t replay(const Readable& source, const Receiver& receiver, const ReplayOptions& options,
                     const Control& control = {});

/// How many events `replay` would deliver now. It changes nothing, and ignores `rate` and `speed`.
std::uint64_t count_replay(const Readable& source, const ReplayOptions& options,
                           const Control& control = {});

} // namespace feedlog::http
