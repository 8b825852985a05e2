#pragma once

#include <feedlog/backoff.hpp>
#include <feedlog/cursors.hpp>
#include <feedlog/endpoint.hpp>
#include <feedlog/held.hpp>
#include <feedlog/leases.hpp>

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>

namespace feedlog {

/// Cursors that last as long as this object or a copy of it. Copies share them.
class MemoryCursors final : public CursorStore {
public:
    MemoryCursors();

    std::optional<Cursor> load(const FeedKey& feed, std::string_view name) const override;
    std::optional<Cursor> save(const FeedKey& feed, std::string_view name, const Position& position,
                               std::optional<std::uint64_t> if_version) const override;

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// The application's function for an `Event`, or for a `Batch` as one chunk. It returns nothing or
/// `true` when it has done its work, and fails by throwing or by returning `false`.
template <class Work>
class Handler {
public:
    template <std::invocable<const Work&> Function>
    Handler(Function function) {
        using Result = std::invoke_result_t<Function&, const Work&>;
        static_assert(std::is_void_v<Result> || std::same_as<Result, bool>,
                      "a handler returns nothing or a bool");
        if constexpr (std::is_void_v<Result>) {
            function_ = [function = std::move(function)](const Work& work) mutable {
                function(work);
                return true;
            };
        } else {
            function_ = std::move(function);
        }
    }

    bool operator()(const Work& work) const { return function_(work); }

private:
    std::function<bool(const Work&)> function_;
};

/// One failed call of a handler.
struct HandlerFailure {
    Event event;                ///< The event, or the first of the chunk.
    std::string cause;          ///< What the exception says, or that the handler declined.
    std::uint64_t attempt = 0;  ///< Counted from 1.
    bool dead_lettered = false; ///< Whether the event is now in the dead-letter feed.
};

/// Where an event goes once it has failed so many times in a row in one `Consumer`. It arrives with
/// an `originid`, and `dead*` attributes that say why. A chunk that fails so often is offered again
/// in chunks of one.
struct DeadLetter {
    Held<Appendable> feed;
    std::uint64_t max_attempts = 5;
};

/// Lets one of a consumer's replicas work, while the others stand by.
struct ConsumerLease {
    Leases leases;

    /// How long the others wait for a replica that has died. One that ends hands over at once.
    Duration duration = std::chrono::seconds{10};
};

/// Where a consumer with no stored position starts.
enum class Start { oldest, tip };

/// The callbacks run on the consuming thread. What they throw leaves `poll` or `run`.
struct ConsumerOptions {
    Start start = Start::oldest;
    Filter filter{};

    /// The most events in one poll, and so in one chunk.
    std::size_t limit = 1000;

    /// The length of a long poll in `run`, which also notices within this time that someone else
    /// has moved the cursor.
    Duration wait = std::chrono::seconds{5};

    /// Whether `run` waits for further events. Otherwise it returns once it is caught up.
    bool follow = true;

    /// The pauses of `run`. Its `on_retry` is told of failures of the feeds and the cursor store.
    BackoffOptions backoff{};

    std::optional<DeadLetter> dead_letter{};
    std::function<void(const HandlerFailure&)> on_failure{};

    /// Told that the events in `(after, through]` are lost, before the consumer passes them. If it
    /// throws or requests the stop, the consumer stays where it was. If it is not set, the consumer
    /// stays there too, and throws `gap`, or `rewound` after a restore.
    std::function<void(const Position& after, Id through)> on_gap{};

    /// `run` waits for the lease, and releases it at its end. `poll` waits for it as it does for
    /// events, and keeps it until the consumer is destroyed.
    std::optional<ConsumerLease> lease{};

    /// Told that a restore has discarded the events in `(shared, position]`, which the consumer had
    /// handled. It then goes on from `shared`, or from its cursor if that was restored to an
    /// earlier place. If this is not set, `on_gap` is told instead.
    std::function<void(const Position& shared, Id position)> on_rewind{};
};

/// What a `poll` or a `run` did.
struct Consumed {
    enum class End {
        caught_up, ///< Nothing more was ready.
        more,      ///< More may be ready, or someone else moved the cursor.
        declined,  ///< The handler returned `false`. The next poll starts with that event.
        stopped,
        standby, ///< Another replica has the lease.
    };

    std::uint64_t handled = 0;
    std::uint64_t dead_lettered = 0;
    std::uint64_t gaps = 0;
    End end = End::more;
};

/// Hands a feed's events to a handler, in order and at least once, and saves a cursor after each
/// call. It advances by compare-and-set, so whoever else moves the cursor wins. If the cursor is
/// removed, as by a drop of the feed, it goes on from the last position that it knew.
///
/// One `poll` or `run` may be under way at a time. The other calls are for any thread at any time,
/// a handler included.
class Consumer {
public:
    /// Only checks the name and the options.
    Consumer(const Held<Readable>& feed, Held<CursorStore> cursors, const std::string& name,
             ConsumerOptions options = {});
    Consumer(Consumer&& other) noexcept;
    Consumer& operator=(Consumer&& other) noexcept;
    ~Consumer();

    /// Reads one batch, waiting up to `wait` for it, and handles it as far as the first failure.
    /// Throws what the handler, the feeds or the store throw, which is `not_found` for a feed that
    /// is not there yet.
    Consumed poll(const Handler<Event>& handler, Duration wait = {},
                  const std::stop_token& stop = {});
    Consumed poll_chunk(const Handler<Batch>& handler, Duration wait = {},
                        const std::stop_token& stop = {});

    /// Polls until the stop. It pauses and tries again after a failure of the handler, one that
    /// `may_pass`, `not_found` or `no_space`, and throws any other. A handler that fails after the
    /// stop was requested has not used up an attempt.
    Consumed run(const Handler<Event>& handler, const std::stop_token& stop = {});
    Consumed run_chunks(const Handler<Batch>& handler, const std::stop_token& stop = {});

    /// Stores a position, so that the next event is the one after it. A wait or a pause ends at
    /// once.
    void seek(const Position& position);

    /// Makes the next event the oldest, whatever `start` says.
    void reset() { seek({}); }

    /// The position that was last loaded or saved, if any was.
    std::optional<Position> position() const;

    /// The lease of `ConsumerOptions::lease`, while this replica has it.
    std::optional<Lease> lease() const;

private:
    class Loop;
    std::unique_ptr<Loop> loop_;
};

} // namespace feedlog
