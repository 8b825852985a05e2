#include "handles.hpp"
#include "internal/append_json.hpp"
#include "results.hpp"

#include <feedlog/text.hpp>

namespace feedlog::c {
namespace {

Drafts parse_events(const LogHandle& handle, const char* events, std::size_t size) {
    required(events, "events");
    if (size == 0 || size > PTRDIFF_MAX) {
        throw CallError{FEEDLOG_INVALID_ARGUMENT,
                        "`size` must be the length of `events` in bytes: for no event, give []"};
    }
    return Drafts::parse({events, size}, {.max_event_bytes = handle.max_event_bytes});
}

void append(feedlog_log log, const char* feed, const char* events, std::size_t size,
            const AppendOptions& options, feedlog_receipt** receipt, char** conflict) {
    const auto handle = Logs::find(log);
    const auto result = handle->feed(feed).append(parse_events(*handle, events, size), options);
    if (!result.accepted) {
        if (conflict != nullptr && result.conflict) {
            *conflict = pack(to_string(*result.conflict));
        }
        throw CallError{FEEDLOG_CONDITION_FAILED, describe_refusal(options, result)};
    }
    if (receipt != nullptr) {
        *receipt = pack(result);
    }
}

/// Commits the transaction together with the move of a cursor.
Committed commit_with_cursor(const Log& log, Transaction transaction, const Feed& feed,
                             const char* consumer, const char* position, std::uint64_t* version) {
    transaction.advance(feed.key(), required(consumer, "consumer"),
                        Position::from_text(required(position, "position")),
                        *required(version, "version"));
    auto committed = log.commit(transaction);
    if (!committed) {
        throw CallError{FEEDLOG_CONDITION_FAILED, "the cursor " + quote(consumer) +
                                                      " is not at version " +
                                                      std::to_string(*version) + ": load it again"};
    }
    *version = committed->cursors.front().version;
    return std::move(*committed);
}

} // namespace
} // namespace feedlog::c

using namespace feedlog::c;

int feedlog_append(feedlog_log log, const char* feed, const char* events, size_t size,
                   const char* if_tip, feedlog_receipt** receipt, char** message) {
    clear(receipt);
    return guarded(message, [&] {
        const auto tip =
            if_tip == nullptr ? std::nullopt : std::optional{feedlog::Id::parse(if_tip)};
        append(log, feed, events, size, {.if_tip = tip}, receipt, nullptr);
    });
}

int feedlog_append_with(feedlog_log log, const char* feed, const char* events, size_t size,
                        const char* options, feedlog_receipt** receipt, char** conflict,
                        char** message) {
    clear(receipt, conflict);
    return guarded(message, [&] {
        append(log, feed, events, size, feedlog::parse_append_options(or_empty(options)), receipt,
               conflict);
    });
}

int feedlog_cursor_advance(feedlog_log log, const char* feed, const char* consumer,
                           const char* position, uint64_t* version, char** message) {
    return guarded(message, [&] {
        const auto handle = Logs::find(log);
        commit_with_cursor(handle->log, {}, handle->feed(feed), consumer, position, version);
    });
}

int feedlog_append_and_advance(feedlog_log log, const char* feed, const char* events, size_t size,
                               const char* cursor_feed, const char* consumer, const char* position,
                               uint64_t* version, feedlog_receipt** receipt, char** message) {
    clear(receipt);
    return guarded(message, [&] {
        const auto handle = Logs::find(log);
        feedlog::Transaction transaction;
        transaction.append(handle->feed(feed), parse_events(*handle, events, size));
        const auto committed = commit_with_cursor(
            handle->log, std::move(transaction), handle->feed(required(cursor_feed, "cursor_feed")),
            consumer, position, version);
        if (receipt != nullptr) {
            *receipt = pack(committed.appends.front());
        }
    });
}
