#include "handles.hpp"
#include "results.hpp"

using namespace feedlog::c;

int feedlog_create(feedlog_log log, const char* feed, char** message) {
    return guarded(message, [&] { Logs::find(log)->feed(feed).create(); });
}

int feedlog_settings(feedlog_log log, const char* feed, char** json, char** message) {
    clear(json);
    return guarded(message, [&] {
        required(json, "json");
        *json = pack(to_json(Logs::find(log)->feed(feed).info().settings));
    });
}

int feedlog_configure(feedlog_log log, const char* feed, const char* json, char** message) {
    return guarded(message, [&] {
        Logs::find(log)->feed(feed).configure(feedlog::Settings::from_json(required(json, "json")));
    });
}

int feedlog_patch_settings(feedlog_log log, const char* feed, const char* json, char** message) {
    return guarded(message,
                   [&] { Logs::find(log)->feed(feed).patch_settings(required(json, "json")); });
}

int feedlog_info(feedlog_log log, const char* feed, char** json, char** message) {
    clear(json);
    return guarded(message, [&] {
        required(json, "json");
        const auto handle = Logs::find(log);
        *json = pack(feed == nullptr ? to_json(handle->log.info())
                                     : to_json(handle->feed(feed).info()));
    });
}

int feedlog_feeds(feedlog_log log, const char* after, size_t limit, char** json, char** message) {
    clear(json);
    return guarded(message, [&] {
        required(json, "json");
        const auto feeds = Logs::find(log)->log.feeds(
            {.after = std::string{or_empty(after)}, .limit = checked_limit(limit)});
        *json = pack(json_array(feeds));
    });
}
