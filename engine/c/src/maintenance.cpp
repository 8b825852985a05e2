#include "handles.hpp"
#include "internal/request_json.hpp"
#include "results.hpp"

#include <feedlog/files.hpp>

using namespace feedlog::c;

int feedlog_trim(feedlog_log log, const char* feed, const char* options, uint64_t* removed,
                 char** message) {
    clear(removed);
    return guarded(message, [&] {
        required(removed, "removed");
        *removed =
            Logs::find(log)->feed(feed).trim(feedlog::parse_trim(required(options, "options")));
    });
}

int feedlog_erase(feedlog_log log, const char* feed, const char* options,
                  feedlog_canceller canceller, uint64_t* removed, char** message) {
    clear(removed);
    return guarded(message, [&] {
        required(removed, "removed");
        const CancellableCall call{log, canceller};
        *removed = call.handle->feed(feed).erase(feedlog::parse_erase(required(options, "options")),
                                                 {.stop = call.stop_token()});
    });
}

int feedlog_drop(feedlog_log log, const char* feed, uint64_t* removed, char** message) {
    clear(removed);
    return guarded(message, [&] {
        required(removed, "removed");
        *removed = Logs::find(log)->feed(feed).drop() ? 1 : 0;
    });
}

int feedlog_backup(feedlog_log log, const char* destination, feedlog_canceller canceller,
                   char** message) {
    return guarded(message, [&] {
        const CancellableCall call{log, canceller};
        feedlog::backup(call.handle->log, required(destination, "destination"),
                        {.stop = call.stop_token()});
    });
}

int feedlog_verify(const char* path, feedlog_canceller canceller, char** json, char** message) {
    clear(json);
    return guarded(message, [&] {
        required(json, "json");
        *json = pack(
            to_json(feedlog::verify(required(path, "path"), {.stop = stop_token_of(canceller)})));
    });
}
