#include "handles.hpp"
#include "results.hpp"

namespace feedlog::c {
namespace {

/// Reads until either token stops it.
Batch read_cancellably(const Feed& feed, ReadOptions options, const std::stop_token& closed,
                       const std::stop_token& cancelled) {
    std::stop_source either;
    const auto stop = [&] { either.request_stop(); };
    const std::stop_callback on_close{closed, stop};
    const std::stop_callback on_cancel{cancelled, stop};
    options.stop = either.get_token();

    Batch batch = either.stop_requested() ? Batch{} : feed.read(options);
    if (batch.empty() && either.stop_requested()) {
        throw Error{ErrorCode::cancelled, closed.stop_requested()
                                              ? "the log was closed during the read"
                                              : "the read was cancelled"};
    }
    return batch;
}

} // namespace
} // namespace feedlog::c

using namespace feedlog::c;

int feedlog_read(feedlog_log log, const char* feed, const char* after, const char* filter,
                 size_t limit, int64_t wait_ms, feedlog_canceller canceller, feedlog_batch** batch,
                 char** message) {
    clear(batch);
    return guarded(message, [&] {
        required(batch, "batch");
        if (wait_ms < 0) {
            throw CallError{FEEDLOG_INVALID_ARGUMENT,
                            "the wait is below 0: INT64_MAX waits without end"};
        }
        const auto handle = Logs::find(log);
        const feedlog::ReadOptions options{
            .after = feedlog::Position::from_text(or_empty(after)),
            .filter = filter == nullptr ? feedlog::Filter{} : feedlog::Filter::parse(filter),
            .limit = checked_limit(limit),
            .wait = feedlog::Duration{wait_ms}};
        const std::stop_token cancelled =
            canceller == 0 ? std::stop_token{} : Cancellers::find(canceller)->cancelled.get_token();
        *batch = pack(
            read_cancellably(handle->feed(feed), options, handle->closed.get_token(), cancelled));
    });
}

int feedlog_canceller_open(feedlog_canceller* canceller, char** message) {
    clear(canceller);
    return guarded(message, [&] {
        required(canceller, "canceller");
        *canceller = Cancellers::add({});
    });
}

int feedlog_cancel(feedlog_canceller canceller, char** message) {
    return guarded(message, [&] { Cancellers::find(canceller)->cancelled.request_stop(); });
}

int feedlog_canceller_close(feedlog_canceller canceller, char** message) {
    return guarded(message, [&] { Cancellers::remove(canceller)->cancelled.request_stop(); });
}

int feedlog_cursor_load(feedlog_log log, const char* feed, const char* consumer, char** position,
                        uint64_t* version, char** message) {
    clear(position, version);
    return guarded(message, [&] {
        required(position, "position");
        required(version, "version");
        const auto handle = Logs::find(log);
        const auto cursor = handle->log.cursors()
                                .load(handle->feed(feed).key(), required(consumer, "consumer"))
                                .value_or(feedlog::Cursor{});
        *position = pack(to_string(cursor.position));
        *version = cursor.version;
    });
}
