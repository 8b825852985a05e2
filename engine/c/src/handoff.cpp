#include "handoff.hpp"

#include "guard.hpp"
#include "internal/signal_mask.hpp"

#include <feedlog/error.hpp>

#include <utility>

namespace feedlog::c {

Handoff::Handoff(Loop loop, const std::stop_token& log_closed)
    : on_log_closed_{log_closed, [this] { stop(); }} {
    const SignalsMasked masked;
    thread_ = std::thread{&Handoff::run, this, std::move(loop)};
}

void Handoff::run(Loop loop) {
    int code = FEEDLOG_END;
    char* message = nullptr;
    try {
        std::exchange(loop, {})(*this);
        if (stop_.stop_requested()) {
            throw Error{ErrorCode::cancelled, "the reader or its log was closed"};
        }
        throw CallError{FEEDLOG_END, "the reader has no more events"};
    } catch (...) {
        code = report_failure(&message);
    }
    std::unique_lock lock{mutex_};
    end_code_ = code;
    end_message_.reset(message);
    announce(State::ended, lock);
}

void Handoff::announce(State state, std::unique_lock<std::mutex>& lock) {
    state_ = state;
    const auto ready = std::exchange(ready_, {});
    lock.unlock();
    changed_.notify_all();
    if (ready) {
        ready();
    }
}

bool Handoff::offer(Batch batch) {
    if (stop_.stop_requested()) {
        return false;
    }
    std::unique_lock lock{mutex_};
    batch_ = std::move(batch);
    announce(State::offered, lock);
    lock.lock();
    const bool is_settled =
        changed_.wait(lock, stop_.get_token(), [&] { return state_ == State::working; });
    state_ = State::working;
    if (const auto failure = std::exchange(failure_, {})) {
        std::rethrow_exception(failure);
    }
    return is_settled;
}

std::optional<Batch> Handoff::next(Duration wait) {
    std::unique_lock lock{mutex_};
    if (state_ == State::taken && !stop_.stop_requested()) {
        state_ = State::working;
        changed_.notify_all();
    }
    // A longer wait would overflow the clock's nanoseconds.
    constexpr Duration longest_wait = std::chrono::years{100};
    if (!changed_.wait_for(lock, std::min(wait, longest_wait), [&] { return is_ready(); })) {
        return std::nullopt;
    }
    if (state_ == State::ended) {
        throw CallError{end_code_, std::string{or_empty(end_message_.get())}};
    }
    state_ = State::taken;
    return std::exchange(batch_, {});
}

void Handoff::fail(std::exception_ptr failure) {
    const std::scoped_lock lock{mutex_};
    if (state_ == State::taken) {
        failure_ = std::move(failure);
        state_ = State::working;
        changed_.notify_all();
    } else if (!stop_.stop_requested()) {
        throw CallError{FEEDLOG_MISUSE, "the reader has given no event that could fail"};
    }
}

void Handoff::notify(std::function<void()> ready) {
    std::unique_lock lock{mutex_};
    if (ready_) {
        throw CallError{FEEDLOG_MISUSE, "the reader has yet to call the function given before"};
    }
    ready_ = std::move(ready);
    if (is_ready()) {
        announce(state_, lock);
    }
}

void Handoff::close() {
    stop();
    if (thread_.joinable()) {
        thread_.join();
    }
}

} // namespace feedlog::c
