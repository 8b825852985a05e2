#include "feeds/compression.hpp"

#include "base/progress_reporter.hpp"
#include "tables/compressing.hpp"

namespace feedlog {

void compress_feed(const OpenLog& log, const std::string& feed, const std::stop_token& stop) {
    const Time now = log.now();
    const auto is_due = [&](const std::optional<TipMarker>& marker) {
        return marker && compression_due_ms(*marker, now).value_or(UINT64_MAX) <= to_ms(now);
    };
    // Each takes under a millisecond.
    std::size_t segments_per_commit = 8;
    const auto step = [&](WriteContext& write) {
        const auto marker = write.find_flushed(feed);
        if (!marker) {
            return true;
        }
        FeedEditor& editor = write.open(*marker);
        editor.replan();
        return compress_step(write.transaction(), editor.marker(), now, segments_per_commit);
    };
    for (bool done = !is_due(TipMarker::find(log.read(), feed)); !done;) {
        ProgressReporter{{.stop = stop}}.advance(0);
        try {
            done = log.write(step);
        } catch (const Error& error) {
            // A full file may still have room for one.
            if (error.code() != ErrorCode::no_space || std::exchange(segments_per_commit, 1) == 1) {
                throw;
            }
        }
    }
}

} // namespace feedlog
