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

    /// Keep the time between appends, divided by this. With ids of another form, `time` counts.
    std::optional<double> speed{};

    /// Where to keep progress, and under what name. The cursor moves after each delivery. Once it
    /// holds a position, that is the start, unless `after` is a later id. `limit` counts for each
    /// run.
    const CursorStore* cursors = nullptr;
    std::string cursor{};

    /// For failures that may pass, of the source, the receiver and the cursors alike.
    BackoffOptions backoff{};

    /// As `RangeOptions::on_gap`.
    std::function<void(const Position& after, Id through)> on_gap{};

    /// Told of events that an import skipped, since the target has removed the range of their ids.
    std::function<void(std::size_t count)> on_skipped{};

    /// Told of events that the target did not store, since it had them already.
    std::function<void(std::size_t count)> on_duplicates{};
};

/// Delivers a range of a feed in order and at least once, and returns how many events that were.
/// Failures that may pass are tried again without end. A refusal throws with its own code, and a
/// message that names the event. If someone else moves the cursor, this throws `conflict`.
std::uint64_t replay(const Readable& source, const Receiver& receiver, const ReplayOptions& options,
                     const Control& control = {});

/// How many events `replay` would deliver now. It changes nothing and keeps no pace.
std::uint64_t count_replay(const Readable& source, const ReplayOptions& options,
                           const Control& control = {});

} // namespace feedlog::http
