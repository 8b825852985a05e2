/* feedlog's C API: a durable event feed in one file. Link with -lfeedlog.
 *
 * Errors. A call that can fail returns FEEDLOG_OK or another code, and takes `message` last. Unless
 * that is NULL, it receives NULL on success and otherwise one line that names the cause, or NULL if
 * there is no memory for that. Each other result but `conflict` is NULL or 0 after a failure.
 *
 * Memory. The library keeps no pointer that it is given, but for a callback and its context. Each
 * pointer that it stores through an argument, a message too, is the caller's: it is one block, with
 * all that it points to, outlives the log, and goes to feedlog_free once. Text is UTF-8 and ends in
 * a zero byte. A pointer may be NULL only where a comment says so.
 *
 * Threads. Any calls may run together on any threads, feedlog_close included. Nothing is kept per
 * thread. A call is no cancellation point of pthread_cancel, and a signal does not end it. The
 * library's own threads take none of the program's signals.
 *
 * Handles are numbers that mean nothing outside the library. None is 0 and none is used twice. One
 * that is closed, of the wrong kind or from before a fork gives FEEDLOG_MISUSE and harms nothing.
 */
#ifndef FEEDLOG_H
#define FEEDLOG_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

/* The numbers never change. A later release may add more. */
enum {
    FEEDLOG_OK = 0,
    FEEDLOG_CONDITION_FAILED = 1,    /* A condition or a cursor's version did not hold. */
    FEEDLOG_CANCELLED = 2,           /* A canceller, or closing a handle, ended the call. */
    FEEDLOG_MISUSE = 3,              /* A pointer is NULL, or a handle is not valid. */
    FEEDLOG_INVALID_ARGUMENT = 4,    /* A name, id, filter, setting or option is malformed. */
    FEEDLOG_INVALID_EVENT = 5,       /* The input is not valid events. */
    FEEDLOG_TOO_LARGE = 6,           /* The input is past a limit. */
    FEEDLOG_NOT_FOUND = 7,           /* The file or the feed does not exist. */
    FEEDLOG_CONFLICT = 8,            /* The request contradicts what the log holds. */
    FEEDLOG_READ_ONLY = 9,           /* The log was opened for reading, or cannot be written. */
    FEEDLOG_BUSY = 10,               /* Someone has the file open in a way that rules this out. */
    FEEDLOG_NO_SPACE = 11,           /* The disk is full, or the file has reached its cap. */
    FEEDLOG_UNSUPPORTED_FORMAT = 12, /* The file is not a log, or is from a newer release. */
    FEEDLOG_DAMAGED = 13,            /* A checksum or an invariant of the file does not hold. */
    FEEDLOG_IO = 14,                 /* The operating system refused. */

    /* After these three a failed change may have happened. Read to find out. After any other it
     * has not, unless it works in steps, as an erasure or a drop does. Repeat those. */
    FEEDLOG_OUTCOME_UNKNOWN = 15, /* The last step of a commit failed. */
    FEEDLOG_NO_MEMORY = 16,
    FEEDLOG_INTERNAL = 17, /* Anything else, such as a thread that cannot be started. */

    FEEDLOG_SEQUENCE_CONFLICT = 18, /* A producer's sequence was for other events, or too low. */
    FEEDLOG_END = 19                /* A reader has no more events. */
};

typedef uint64_t feedlog_log;
typedef uint64_t feedlog_canceller;
typedef uint64_t feedlog_reader;

/* The library makes each receipt and batch. A later release may add members at their ends. */

typedef struct feedlog_receipt {
    size_t count;           /* Of the events given. */
    const char* const* ids; /* One for each of them, in order. */
    size_t duplicates;      /* Those that the feed already had. */
    const char* tip;        /* The feed's tip afterwards. */
} feedlog_receipt;

typedef struct feedlog_event {
    const char* id;
    const char* json; /* A part of the batch's `json`, so it does not end in a zero byte. */
    size_t size;
} feedlog_event;

typedef struct feedlog_batch {
    const char* json; /* The events as one JSON array, oldest first, as HTTP gives them. */
    size_t size;      /* Of `json`, less its zero byte. */
    size_t count;     /* 0 if the reader is caught up. */
    const feedlog_event* events;
    const char* position; /* The `after` of the next read. Use it even if `count` is 0. */
    const char* gap;      /* NULL, or the last id lost if events past `after` were trimmed. */

    /* NULL, or the id that the batch goes on from because a restore has discarded `after`. */
    const char* rewound;
} feedlog_batch;

/* A callback may run on any thread, even before the call that takes it returns. It should only
 * signal other code: it must not block, or call any function here but feedlog_free. */
typedef void (*feedlog_ready)(void* context);
typedef void (*feedlog_appended)(void* context, int code, feedlog_receipt* receipt, char* conflict,
                                 char* message);

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

/* These two give constant text, which is not to be freed: "0.2.0", and "not_found" or "unknown". */
const char* feedlog_version(void);
const char* feedlog_code_name(int code);

/* Frees a result or a message. `block` may be NULL. */
void feedlog_free(void* block);

/* Opens the file, and by default creates it if it is missing. Other handles and other processes may
 * have it open too. `options` is NULL, or a JSON object with any of:
 *
 *   "access"         "create", "write" (the file must exist) or "read"
 *   "durability"     "disk", or "process", which a power cut can set back. It is stored in the file
 *   "maxFileBytes"   a cap on the file's size. It is stored in the file
 *   "maxEventBytes"  the largest event that this handle appends, by default 1048576
 *   "source"         the source of events that have none
 *   "upkeep"         false to start no thread for retention by age, compaction and scheduling
 */
int feedlog_open(const char* path, const char* options, feedlog_log* log, char** message);

/* Ends the handle, cancels its reads and readers, and waits for its other calls. The file closes
 * with the process's last handle to it. */
int feedlog_close(feedlog_log log, char** message);

/* Creates a feed, empty, unless it exists. Appending and feedlog_configure create one too. */
int feedlog_create(feedlog_log log, const char* feed, char** message);

/* Appends all the events or none, durably. `events` is `size` bytes of CloudEvents JSON: one event,
 * an array, or one event after another. Unless `if_tip` is NULL, that id must be the feed's tip,
 * where "0-0" means that nothing was ever appended. `receipt` may be NULL. */
int feedlog_append(feedlog_log log, const char* feed, const char* events, size_t size,
                   const char* if_tip, feedlog_receipt** receipt, char** message);

/* The same, with `options`, which is NULL or a JSON object with any of:
 *
 *   "ifTip"        as `if_tip`
 *   "ifNoneAfter"  a read's position, after which the feed must hold no matching event. With "0-0"
 *                  it must hold none at all
 *   "ifSubject"    a subject or an array of them, one of which a matching event has
 *   "ifFilter"     a filter that a matching event passes
 *   "producer"     a name, of the form of a feed's, that makes the append safe to retry
 *   "sequence"     a higher number for each new batch of the producer. Its last one with the same
 *                  events stores nothing, and gives the same ids
 *
 * If an event makes the condition fail, `conflict` receives its id. `conflict` may be NULL. */
int feedlog_append_with(feedlog_log log, const char* feed, const char* events, size_t size,
                        const char* options, feedlog_receipt** receipt, char** conflict,
                        char** message);

/* The same without waiting for the commit. Appends commit in the order of the calls. If it returns
 * FEEDLOG_OK, `done` gets the results once, and frees them. It does search for "ifNoneAfter". */
int feedlog_append_async(feedlog_log log, const char* feed, const char* events, size_t size,
                         const char* options, feedlog_appended done, void* context, char** message);

/* Appends to several feeds and moves cursors, all or nothing. `transaction` and `json` are the
 * request and the response of POST /transactions in the HTTP API:
 *
 *   {"append": [{"feed": ..., "events": [...], and the options of feedlog_append_with}],
 *    "advance": [{"feed": ..., "cursor": ..., "position": ..., and optionally "version"}]}
 */
int feedlog_commit(feedlog_log log, const char* transaction, size_t size, char** json,
                   char** conflict, char** message);

/* Reads up to `limit` events, or about 4 MiB, that lie strictly after an id. `after` may also be
 * "" or NULL for the oldest event, or "$" for the tip. `filter` is NULL or a JSON filter. It waits
 * up to `wait_ms` for a first event, from any process. A feed that does not
 * exist gives FEEDLOG_NOT_FOUND at once, so a reader that may come first calls feedlog_create. */
int feedlog_read(feedlog_log log, const char* feed, const char* after, const char* filter,
                 size_t limit, int64_t wait_ms, feedlog_canceller canceller, feedlog_batch** batch,
                 char** message);

/* After feedlog_cancel, each call that was or will be given the canceller returns FEEDLOG_CANCELLED
 * unless it already has its result. Closing a canceller cancels it too. Any call takes 0 for none.
 */
int feedlog_canceller_open(feedlog_canceller* canceller, char** message);
int feedlog_cancel(feedlog_canceller canceller, char** message);
int feedlog_canceller_close(feedlog_canceller canceller, char** message);

/* A reader hands out batches through feedlog_next. It has a thread of its own, and is of one of
 * three kinds. `options` is NULL or a JSON object. Ids, RFC 3339 times and durations such as "30s"
 * are strings there. "subject" and "type" are a string or an array of them, and "filter" a filter.
 *
 * A range gives a part of a feed, oldest first. Its options are "after", "through", "since",
 * "until", "subject", "type", "filter", "last" and "limit". It ends at the tip, unless "follow" is
 * true. A batch may be empty, and only move the position. */
int feedlog_range_open(feedlog_log log, const char* feed, const char* options,
                       feedlog_reader* reader, char** message);

/* A consumer gives the events after its cursor, one at a time, and saves the cursor once each is
 * handled. A gap or a rewind comes as a batch with no event. Its options are "subject", "type",
 * "filter" and:
 *
 *   "start"   where a new cursor starts: "oldest" or "tip"
 *   "chunks"  true to get up to "limit" events at a time, by default 1000
 *   "follow"  false to end once it is caught up. Otherwise it also waits for the feed to exist
 */
int feedlog_consumer_open(feedlog_log log, const char* feed, const char* consumer,
                          const char* options, feedlog_reader* reader, char** message);

/* A worker claims a group's events one at a time, renews each claim meanwhile, and acks each event
 * once it is handled. Its options are:
 *
 *   "lease"    how long the event of a worker that died waits for another, by default "30s"
 *   "backoff"  the delay after an event's first failure, by default "100ms". It doubles up to 30 s
 *   "follow"   false to end once no event is ready
 */
int feedlog_worker_open(feedlog_log log, const char* feed, const char* group, const char* options,
                        feedlog_reader* reader, char** message);

/* Counts the reader's last batch as handled, and waits up to `wait_ms` for the next. `*batch` is
 * NULL if none came. FEEDLOG_END and every failure of the reader are final. */
int feedlog_next(feedlog_reader reader, int64_t wait_ms, feedlog_batch** batch, char** message);

/* For an event loop, after feedlog_next has given NULL: calls `ready` once, as soon as feedlog_next
 * has a batch or the reader has ended. Closing the reader ends it. */
int feedlog_notify(feedlog_reader reader, feedlog_ready ready, void* context, char** message);

/* The same, but it adds 1 to an eventfd, so that none of your code runs on the library's threads.
 * You may close the descriptor at any time. */
int feedlog_notify_eventfd(feedlog_reader reader, int descriptor, char** message);

/* A worker's last event has failed, and is tried again later. With no attempts left, or if
 * `permanent` is not 0, it is parked or becomes a dead letter, with this reason. */
int feedlog_fail(feedlog_reader reader, const char* reason, int permanent, char** message);

/* Ends a reader, which is needed after its log is closed too. Its last batch is not handled: a
 * consumer gives it again next time, and a worker gives it back to the group. */
int feedlog_reader_close(feedlog_reader reader, char** message);

/* Acts on a group. `request` is NULL or a JSON object. It and `json` are as in the HTTP API:
 *
 *   "configure", "info"                 give the group. "configure" creates it if need be, and
 *                                       keeps the settings that it is not given. Null resets one
 *   "remove"                            gives {"removed": 1}, or 0 if there was none
 *   "claim"                             may wait, which `canceller` ends
 *   "ack", "nack", "extend", "release"  give {}, or FEEDLOG_CONFLICT if the claim is lost
 *   "parked"                            gives a page, which "after" and "limit" choose
 *   "retry", "discard"                  take "ids" or "limit" of the parked events
 */
int feedlog_group(feedlog_log log, const char* feed, const char* group, const char* action,
                  const char* request, feedlog_canceller canceller, char** json, char** message);

/* Gives a consumer's stored position in a feed, and the version of that cursor. With no cursor they
 * are "" and 0. */
int feedlog_cursor_load(feedlog_log log, const char* feed, const char* consumer, char** position,
                        uint64_t* version, char** message);

/* Stores a position durably, if `*version` is still the cursor's, and sets `*version` to the new
 * one. If the cursor does not move, neither does `*version`. */
int feedlog_cursor_advance(feedlog_log log, const char* feed, const char* consumer,
                           const char* position, uint64_t* version, char** message);

/* Appends to `feed` and advances a cursor of `cursor_feed` in one commit: both happen or neither.
 * The arguments mean what they do in feedlog_append and feedlog_cursor_advance. */
int feedlog_append_and_advance(feedlog_log log, const char* feed, const char* events, size_t size,
                               const char* cursor_feed, const char* consumer, const char* position,
                               uint64_t* version, feedlog_receipt** receipt, char** message);

/* A feed's settings, as the JSON object of the HTTP API. feedlog_configure replaces them all.
 * feedlog_patch_settings changes only those that `json` names, in one commit; null turns one off.
 */
int feedlog_settings(feedlog_log log, const char* feed, char** json, char** message);
int feedlog_configure(feedlog_log log, const char* feed, const char* json, char** message);
int feedlog_patch_settings(feedlog_log log, const char* feed, const char* json, char** message);

/* A JSON object about a feed, as in the HTTP API, or about the file if `feed` is NULL. */
int feedlog_info(feedlog_log log, const char* feed, char** json, char** message);

/* A JSON array of those objects for up to `limit` feeds, in the byte order of their names. They
 * start after the name `after`, which may be NULL. */
int feedlog_feeds(feedlog_log log, const char* after, size_t limit, char** json, char** message);

/* Stores events that enter the feed later. `options` is a JSON object with "at", a time, or "in", a
 * duration. With "key", it replaces the pending request of that key. `json` describes the request.
 */
int feedlog_schedule(feedlog_log log, const char* feed, const char* events, size_t size,
                     const char* options, char** json, char** message);

/* A page of the pending requests, as {"scheduled": [...], "next": ...}. `options` is NULL, or has
 * "limit", and as "after" the "next" of the page before. */
int feedlog_scheduled(feedlog_log log, const char* feed, const char* options, char** json,
                      char** message);

/* These four give how many requests, events or feeds they have removed.
 *
 * feedlog_trim removes the oldest events, by {"through": ID}, {"before": TIME} or {"keep": N}.
 * feedlog_erase removes those of {"subject": TEXT}, {"ids": [ID...]} or {"filter": FILTER}. It and
 * feedlog_drop clear the bytes from the file too, and give FEEDLOG_BUSY if that is unfinished. */
int feedlog_cancel_scheduled(feedlog_log log, const char* feed, const char* key, uint64_t* removed,
                             char** message);
int feedlog_trim(feedlog_log log, const char* feed, const char* options, uint64_t* removed,
                 char** message);
int feedlog_erase(feedlog_log log, const char* feed, const char* options,
                  feedlog_canceller canceller, uint64_t* removed, char** message);
int feedlog_drop(feedlog_log log, const char* feed, uint64_t* removed, char** message);

/* Copies the log as it is now to a new file, while others go on writing. */
int feedlog_backup(feedlog_log log, const char* destination, feedlog_canceller canceller,
                   char** message);

/* Checks a whole file, which may be in use. `json` is what `feedlog verify --json` prints. Damage
 * is listed there, and gives FEEDLOG_DAMAGED only if it keeps the file from opening. */
int feedlog_verify(const char* path, feedlog_canceller canceller, char** json, char** message);

#ifdef __cplusplus
}
#endif

#endif
