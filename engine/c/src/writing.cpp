#include "handles.hpp"
#include "internal/append_json.hpp"
#include "results.hpp"

#include <feedlog/text.hpp>

namespace feedlog::c {
namespace {

[[noreturn]] void refuse(const std::string& cause, const AppendResult& result, char** conflict) {
    if (conflict != nullptr && result.conflict) {
        *conflict = pack(to_string(*result.conflict));
    }
    throw CallError{FEEDLOG_CONDITION_FAILED, cause};
}

void report(const AppendOptions& options, const AppendResult& result, feedlog_receipt** receipt,
            char** conflict) {
    if (!result.accepted) {
        refuse(describe_refusal(options, result), result, conflict);
    }
    if (receipt != nullptr) {
        *receipt = pack(result);
    }
}

void append(feedlog_log log, const char* feed, const char* events, std::size_t size,
            const AppendOptions& options, feedlog_receipt** receipt, char** conflict) {
    const auto handle = Logs::find(log);
    const Feed target = handle->feed(feed);
    report(options, target.append(handle->drafts(events, size), options), receipt, conflict);
}

Feed::AppendCallback callback_for(AppendOptions options, feedlog_appended done, void* context) {
    return [options = std::move(options), done, context](const AppendResult& result,
                                                         const std::exception_ptr& failure) {
        feedlog_receipt* receipt = nullptr;
        char* conflict = nullptr;
        char* message = nullptr;
        const int code = guarded(&message, [&] {
            if (failure) {
                std::rethrow_exception(failure);
            }
            report(options, result, &receipt, &conflict);
        });
        done(context, code, receipt, conflict, message);
    };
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

int feedlog_append_async(feedlog_log log, const char* feed, const char* events, size_t size,
                         const char* options, feedlog_appended done, void* context,
                         char** message) {
    return guarded(message, [&] {
        const auto handle = Logs::find(log);
        const auto parsed = feedlog::parse_append_options(or_empty(options));
        handle->feed(feed).append_async(handle->drafts(events, size), parsed,
                                        callback_for(parsed, required(done, "done"), context));
    });
}

int feedlog_commit(feedlog_log log, const char* transaction, size_t size, char** json,
                   char** conflict, char** message) {
    clear(json, conflict);
    return guarded(message, [&] {
        required(json, "json");
        const auto handle = Logs::find(log);
        auto request = feedlog::parse_transaction(sized_text(transaction, size, "transaction"),
                                                  {.max_event_bytes = handle->max_event_bytes});
        feedlog::Refusal refusal;
        const auto committed = handle->log.commit(take_transaction(handle->log, request), refusal);
        if (!committed) {
            const std::string part =
                refusal.append ? "in append[" + std::to_string(*refusal.append) + "]: " : "";
            // An event of the same transaction was not stored, so its id would mislead.
            refuse(part + describe_refusal(request, refusal), refusal.result,
                   refusal.conflicts_with_itself ? nullptr : conflict);
        }
        *json = pack(to_json(*committed));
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
        transaction.append(handle->feed(feed), handle->drafts(events, size));
        const auto committed = commit_with_cursor(
            handle->log, std::move(transaction), handle->feed(required(cursor_feed, "cursor_feed")),
            consumer, position, version);
        if (receipt != nullptr) {
            *receipt = pack(committed.appends.front());
        }
    });
}
