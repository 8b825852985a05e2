#include "handles.hpp"
#include "internal/request_json.hpp"
#include "results.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <system_error>

namespace feedlog::c {
namespace {

/// The loop holds the log's handle, so `feedlog_close` waits until it has stopped.
feedlog_reader start_reader(feedlog_log log, bool is_worker,
                            std::function<void(const Log&, Handoff&)> loop) {
    const auto handle = Logs::find(log);
    return Readers::add(
        {std::make_unique<Handoff>(
             [handle, loop = std::move(loop)](Handoff& handoff) { loop(handle->log, handoff); },
             handle->closed.get_token()),
         is_worker});
}

Batch batch_of(const Event& event) {
    return Batch{{.json = '[' + std::string{event.json()} + ']',
                  .ends = {event.json().size() + 1},
                  .position = event.position()}};
}

/// A chunk without the gap before it, which the consumer has reported already.
Batch batch_of(const Batch& chunk) {
    Batch::Contents contents{.json = std::string{chunk.json()}, .position = chunk.position()};
    for (const Event& event : chunk) {
        contents.ends.push_back(
            static_cast<std::size_t>(event.json().data() - chunk.json().data()) +
            event.json().size());
    }
    return Batch{std::move(contents)};
}

void run_range(const Feed& feed, const RangeRequest& request, Handoff& handoff) {
    RangeReader reader{
        feed, request.range, {.follow = request.follow, .stop = handoff.stop_token()}};
    while (auto batch = reader.next()) {
        handoff.offer(std::move(*batch));
    }
}

void run_consumer(const Log& log, const std::string& feed, const std::string& name,
                  ConsumerRequest request, Handoff& handoff) {
    ConsumerOptions& options = request.options;
    options.on_gap = [&](const Position& after, Id through) {
        handoff.offer(Batch{{.position = after, .gap = through}});
    };
    options.on_rewind = [&](const Position& shared, Id position) {
        handoff.offer(Batch{{.position = position, .rewound = shared.id().value_or(Id{})}});
    };
    // It waits for a feed that does not exist yet. The caller hears of every other failure.
    options.backoff = {.longest = std::chrono::milliseconds{250},
                       .on_retry = [follow = options.follow](const Error& failure, Duration) {
                           if (!follow || failure.code() != ErrorCode::not_found) {
                               throw Error{failure};
                           }
                       }};
    Consumer consumer{log.feed(feed), log.cursors(), name, options};
    const auto offer = [&](const auto& work) { return handoff.offer(batch_of(work)); };
    if (request.chunks) {
        consumer.run_chunks(offer, handoff.stop_token());
    } else {
        consumer.run(offer, handoff.stop_token());
    }
}

void run_worker(const Group& group, WorkerOptions options, Handoff& handoff) {
    options.backoff.on_retry = [](const Error& failure, Duration) { throw Error{failure}; };
    Worker{group, std::move(options)}.run(
        [&](const Event& event) { return handoff.offer(batch_of(event)); }, handoff.stop_token());
}

} // namespace
} // namespace feedlog::c

using namespace feedlog::c;

int feedlog_range_open(feedlog_log log, const char* feed, const char* options,
                       feedlog_reader* reader, char** message) {
    clear(reader);
    return guarded(message, [&] {
        required(reader, "reader");
        *reader = start_reader(log, false,
                               [name = std::string{required(feed, "feed")},
                                request = feedlog::parse_range(or_empty(options))](
                                   const feedlog::Log& opened, Handoff& handoff) {
                                   run_range(opened.feed(name), request, handoff);
                               });
    });
}

int feedlog_consumer_open(feedlog_log log, const char* feed, const char* consumer,
                          const char* options, feedlog_reader* reader, char** message) {
    clear(reader);
    return guarded(message, [&] {
        required(reader, "reader");
        *reader = start_reader(log, false,
                               [feed_name = std::string{required(feed, "feed")},
                                name = std::string{required(consumer, "consumer")},
                                request = feedlog::parse_consumer_options(or_empty(options))](
                                   const feedlog::Log& opened, Handoff& handoff) {
                                   run_consumer(opened, feed_name, name, request, handoff);
                               });
    });
}

int feedlog_worker_open(feedlog_log log, const char* feed, const char* group, const char* options,
                        feedlog_reader* reader, char** message) {
    clear(reader);
    return guarded(message, [&] {
        required(reader, "reader");
        *reader = start_reader(log, true,
                               [feed_name = std::string{required(feed, "feed")},
                                name = std::string{required(group, "group")},
                                parsed = feedlog::parse_worker_options(or_empty(options))](
                                   const feedlog::Log& opened, Handoff& handoff) {
                                   run_worker(opened.feed(feed_name).group(name), parsed, handoff);
                               });
    });
}

int feedlog_next(feedlog_reader reader, int64_t wait_ms, feedlog_batch** batch, char** message) {
    clear(batch);
    return guarded(message, [&] {
        required(batch, "batch");
        const auto handle = Readers::find(reader);
        if (const auto next = handle->handoff->next(checked_wait(wait_ms))) {
            try {
                *batch = pack(*next);
            } catch (const std::bad_alloc&) {
                // Another call must not count a batch as handled that the caller never saw.
                handle->handoff->stop();
                throw;
            }
        }
    });
}

int feedlog_notify(feedlog_reader reader, feedlog_ready ready, void* context, char** message) {
    return guarded(message, [&] {
        Readers::find(reader)->handoff->notify(
            [ready = required(ready, "ready"), context] { ready(context); });
    });
}

int feedlog_notify_eventfd(feedlog_reader reader, int descriptor, char** message) {
    return guarded(message, [&] {
        const auto handle = Readers::find(reader);
        const std::shared_ptr<const int> copy{new int{::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)},
                                              [](const int* own) {
                                                  ::close(*own);
                                                  delete own;
                                              }};
        if (*copy < 0) {
            throw feedlog::Error{
                errno == EBADF ? feedlog::ErrorCode::invalid_argument : feedlog::ErrorCode::io,
                "cannot keep the descriptor: " + std::generic_category().message(errno)};
        }
        handle->handoff->notify([copy] { ::eventfd_write(*copy, 1); });
    });
}

int feedlog_fail(feedlog_reader reader, const char* reason, int permanent, char** message) {
    return guarded(message, [&] {
        const auto handle = Readers::find(reader);
        if (!handle->is_worker) {
            throw CallError{FEEDLOG_MISUSE, "only a worker's event can fail: close the reader"};
        }
        const std::string cause = required(reason, "reason");
        // Copies of an exception share its text, so this thread keeps none when the reader wakes.
        auto failure = permanent != 0 ? std::make_exception_ptr(feedlog::PermanentFailure{cause})
                                      : std::make_exception_ptr(std::runtime_error{cause});
        handle->handoff->fail(std::move(failure));
    });
}

int feedlog_reader_close(feedlog_reader reader, char** message) {
    return guarded(message, [&] { Readers::remove(reader)->handoff->close(); });
}
