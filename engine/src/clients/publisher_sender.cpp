#include "clients/publisher_sender.hpp"

#include "internal/pausing.hpp"

#include <fmt/format.h>

namespace feedlog {
namespace {

/// Besides transient failures, a publisher retries those that an operator can fix, since its events
/// exist nowhere else.
bool is_worth_waiting_for(const Error& failure) {
    const ErrorCode code = failure.code();
    return may_pass(failure) || code == ErrorCode::busy || code == ErrorCode::no_space ||
           code == ErrorCode::io;
}

/// Whether any other batch would be refused in the same way.
bool is_about_the_feed(const Error& failure) {
    const ErrorCode code = failure.code();
    return code == ErrorCode::denied || code == ErrorCode::read_only ||
           code == ErrorCode::not_found || code == ErrorCode::unsupported_format ||
           code == ErrorCode::damaged;
}

void mark_maybe_appended(std::span<QueuedEvent> events) {
    for (QueuedEvent& queued : events) {
        queued.may_be_appended = true;
    }
}

Receipt failure_of(const QueuedEvent& queued, const Error& cause) {
    const std::string doubt = "the event may have been appended: ";
    return {.error = queued.may_be_appended
                         ? Error{ErrorCode::outcome_unknown, doubt + cause.what()}
                         : Error{cause.code(), cause.what()},
            .event = fmt::format("{{{}}}", queued.event[0].members.substr(1))};
}

} // namespace

PublisherSender::PublisherSender(Held<Appendable> feed, PublisherOptions options)
    : feed_{std::move(feed)}, options_{std::move(options)} {
    options_.backoff.on_retry =
        [this, told = std::move(options_.backoff.on_retry)](const Error& failure, Duration pause) {
            last_failure_ = failure.what();
            if (told) {
                call([&] { told(failure, pause); });
            }
        };
}

PublisherSender::~PublisherSender() {
    if (unreported_failures_ > 0) {
        std::ignore =
            std::fprintf(stderr, "feedlog: %zu of a publisher's events failed, starting with: %s\n",
                         unreported_failures_, first_unreported_->what());
    }
}

void PublisherSender::run() {
    for (;;) {
        std::vector<QueuedEvent> batch = buffer_.take();
        if (batch.empty()) {
            return;
        }
        send(batch);
    }
}

void PublisherSender::give_up_at(Deadline deadline) {
    if (deadline < gives_up_at_) {
        gives_up_at_ = deadline;
        timer_ = std::jthread{[this, deadline](const std::stop_token& cancelled) {
            if (pause_for(deadline - std::chrono::steady_clock::now(), cancelled)) {
                give_up();
            }
        }};
    }
}

void PublisherSender::throw_unreported() {
    const std::scoped_lock lock{unreported_mutex_};
    if (const std::size_t count = std::exchange(unreported_failures_, 0); count > 0) {
        throw Error{first_unreported_->code(),
                    fmt::format("{} of the enqueued events failed, starting with: {}", count,
                                first_unreported_->what())};
    }
    if (thrown_by_callback_) {
        std::rethrow_exception(std::exchange(thrown_by_callback_, nullptr));
    }
}

void PublisherSender::send(QueuedEvents batch) {
    std::vector<QueuedEvents> parts{batch};
    while (!parts.empty()) {
        const QueuedEvents part = parts.back();
        parts.pop_back();
        if (const std::size_t cut = send_or_cut(part); cut > 0) {
            parts.push_back(part.subspan(cut));
            parts.push_back(part.first(cut));
        }
    }
}

std::size_t PublisherSender::send_or_cut(QueuedEvents events) {
    if (const auto& refusal = events.front().refusal) {
        if (events.size() > 1) {
            return 1;
        }
        fail(events, *refusal);
        return 0;
    }
    try {
        succeed(events, append_with_retries(events));
    } catch (const Error& failure) {
        if (failure.code() == ErrorCode::cancelled && stop_.stop_requested()) {
            fail(events, out_of_time());
        } else if (events.size() == 1 || is_about_the_feed(failure)) {
            fail(events, failure);
        } else if (const auto index = failure.index(); index && *index < events.size()) {
            events[*index].refusal = failure;
            return std::max<std::size_t>(*index, 1);
        } else {
            return events.size() / 2;
        }
    }
    return 0;
}

std::vector<Id> PublisherSender::append_with_retries(QueuedEvents events) {
    Drafts drafts;
    for (const QueuedEvent& queued : events) {
        drafts.add_all(queued.event);
    }
    ++producer_.sequence;
    for (Backoff backoff{options_.backoff}; !stop_.stop_requested();) {
        try {
            return append(drafts, events);
        } catch (const Error& failure) {
            // A file with a small cap may never have room for a whole batch at once.
            const bool fewer_may_fit = failure.code() == ErrorCode::no_space && events.size() > 1;
            if (fewer_may_fit || !is_worth_waiting_for(failure)) {
                throw;
            }
            backoff.pause_after(failure, stop_.get_token());
        }
    }
    throw Error{ErrorCode::cancelled, "stopped"};
}

std::vector<Id> PublisherSender::append(const Drafts& drafts, QueuedEvents events) {
    try {
        std::vector<Id> ids =
            feed_->append(drafts, {.stop = stop_.get_token(), .producer = producer_}).ids;
        last_failure_.clear();
        return ids;
    } catch (const Error& failure) {
        if (failure.code() == ErrorCode::outcome_unknown ||
            failure.code() == ErrorCode::cancelled) {
            mark_maybe_appended(events);
        }
        throw;
    } catch (const std::exception& failure) {
        mark_maybe_appended(events);
        throw Error{ErrorCode::outcome_unknown, failure.what()};
    }
}

void PublisherSender::succeed(QueuedEvents events, const std::vector<Id>& ids) {
    buffer_.release(events);
    for (std::size_t index = 0; index < events.size(); ++index) {
        if (const Completion done = std::exchange(events[index].done, nullptr)) {
            call([&] { done({.id = ids.at(index)}); });
        }
    }
    buffer_.count_ended(events.size());
}

void PublisherSender::fail(QueuedEvents events, const Error& cause) {
    buffer_.release(events);
    for (QueuedEvent& queued : events) {
        const Receipt receipt = failure_of(queued, cause);
        const Completion done = std::exchange(queued.done, nullptr);
        const Completion& listener = done ? done : options_.on_error;
        if (!listener || !call([&] { listener(receipt); })) {
            const std::scoped_lock lock{unreported_mutex_};
            if (unreported_failures_++ == 0) {
                first_unreported_ = receipt.error;
            }
        }
    }
    buffer_.count_ended(events.size());
}

Error PublisherSender::out_of_time() const {
    return {ErrorCode::closed,
            "the publisher shut down before the feed took the event" +
                (last_failure_.empty() ? "" : "; the last failure was: " + last_failure_)};
}

bool PublisherSender::call(const std::function<void()>& callback) {
    try {
        callback();
        return true;
    } catch (...) {
        const std::scoped_lock lock{unreported_mutex_};
        if (!thrown_by_callback_) {
            thrown_by_callback_ = std::current_exception();
        }
        return false;
    }
}

} // namespace feedlog
