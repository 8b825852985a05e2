#include "handles.hpp"
#include "internal/request_json.hpp"
#include "results.hpp"

#include <feedlog/text.hpp>

using namespace feedlog::c;

int feedlog_schedule(feedlog_log log, const char* feed, const char* events, size_t size,
                     const char* options, char** json, char** message) {
    clear(json);
    return guarded(message, [&] {
        required(json, "json");
        const auto handle = Logs::find(log);
        *json = pack(to_json(handle->feed(feed).schedule(
            handle->drafts(events, size), feedlog::parse_schedule_options(or_empty(options)))));
    });
}

int feedlog_scheduled(feedlog_log log, const char* feed, const char* options, char** json,
                      char** message) {
    clear(json);
    return guarded(message, [&] {
        required(json, "json");
        const auto page =
            Logs::find(log)->feed(feed).scheduled(feedlog::parse_list_options(or_empty(options)));
        *json = pack(R"({"scheduled":)" + json_array(page.requests) + R"(,"next":)" +
                     (page.next ? feedlog::json_string(*page.next) : "null") + '}');
    });
}

int feedlog_cancel_scheduled(feedlog_log log, const char* feed, const char* key, uint64_t* removed,
                             char** message) {
    clear(removed);
    return guarded(message, [&] {
        required(removed, "removed");
        *removed = Logs::find(log)->feed(feed).cancel(required(key, "key")) ? 1 : 0;
    });
}
