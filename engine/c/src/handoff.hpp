#pragma once

// The engine's loops call a handler, while a `for` loop in another language asks for its next item.
// A `Handoff` joins the two: the engine's loop runs on a thread of its own, and its handler offers
// a batch and waits. The caller takes the batch, and has handled it when it asks again.
//
//     working --offer--> offered --next--> taken --next or fail--> working
//     any state --the loop ends--> ended

#include <feedlog/event.hpp>
#include <feedlog/units.hpp>

#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

namespace feedlog::c {

class Handoff {
public:
    using Loop = std::function<void(Handoff&)>;

    /// Starts the loop, and stops it when the log is closed. `loop` is destroyed as it ends.
    Handoff(Loop loop, const std::stop_token& log_closed);
    Handoff(const Handoff&) = delete;
    Handoff& operator=(const Handoff&) = delete;
    ~Handoff() { close(); }

    // For the loop's thread.

    std::stop_token stop_token() const { return stop_.get_token(); }

    /// Waits until the caller has handled the batch. Returns false if the stop comes first, and
    /// throws what the caller gave to `fail`.
    bool offer(Batch batch);

    // For the caller.

    /// Counts the batch before as handled, and waits for another. Once the loop has ended, it
    /// throws why.
    std::optional<Batch> next(Duration wait);

    /// The batch that was taken has failed.
    void fail(std::exception_ptr failure);

    /// Calls `ready` once, as soon as `next` would not wait.
    void notify(std::function<void()> ready);

    /// Stops the loop. A batch that was taken is not handled. `close` also waits for the loop.
    void stop() { stop_.request_stop(); }
    void close();

private:
    enum class State { working, offered, taken, ended };

    void run(Loop loop);
    bool is_ready() const { return state_ == State::offered || state_ == State::ended; }

    /// Changes the state to one that is ready, and unlocks to tell whoever waits for that.
    void announce(State state, std::unique_lock<std::mutex>& lock);

    std::mutex mutex_;
    std::condition_variable_any changed_;
    State state_ = State::working;
    Batch batch_;
    std::exception_ptr failure_; ///< Of the batch that was taken.
    std::function<void()> ready_;

    // Why the loop has ended. It is not kept as an exception, which its callers would share.
    int end_code_ = 0;
    std::unique_ptr<char, void (*)(void*)> end_message_{nullptr, std::free};

    std::stop_source stop_;
    std::stop_callback<std::function<void()>> on_log_closed_;
    std::thread thread_;
};

} // namespace feedlog::c
