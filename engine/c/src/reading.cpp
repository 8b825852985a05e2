#include "handles.hpp"
#include "results.hpp"

using namespace feedlog::c;

int feedlog_read(feedlog_log log, const char* feed, const char* after, const char* filter,
                 size_t limit, int64_t wait_ms, feedlog_canceller canceller, feedlog_batch** batch,
                 char** message) {
    clear(batch);
    return guarded(message, [&] {
        required(batch, "batch");
        const feedlog::Duration wait = checked_wait(wait_ms);
        const CancellableCall call{log, canceller};
        const feedlog::ReadOptions options{
            .after = feedlog::Position::from_text(or_empty(after)),
            .filter = filter == nullptr ? feedlog::Filter{} : feedlog::Filter::parse(filter),
            .limit = checked_limit(limit),
            .wait = wait,
            .stop = call.stop_token()};
        const feedlog::Feed source = call.handle->feed(feed);
        const auto found = options.stop.stop_requested() ? feedlog::Batch{} : source.read(options);
        if (found.empty() && options.stop.stop_requested()) {
            throw CallError{FEEDLOG_CANCELLED, call.handle->closed.stop_requested()
                                                   ? "the log was closed during the read"
                                                   : "the read was cancelled"};
        }
        *batch = pack(found);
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
