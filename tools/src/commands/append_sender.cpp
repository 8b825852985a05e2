#include "commands/append_sender.hpp"

#include "console/output.hpp"

#include <feedlog/backoff.hpp>
#include <feedlog/text.hpp>

namespace feedlog::tools {

const AppendSender::AnyFeed& AppendSender::feed() {
    if (!feed_ && address_.is_remote()) {
        feed_ = address_.remote_feed();
    } else if (!feed_) {
        log_ = open_delivering_log(address_.location, Access::create);
        feed_ = address_.feed_in(*log_);
    }
    return *feed_;
}

/// Calls `attempt` with the feed, and a few times more if a server's answer is lost. A server
/// that has never been reached fails at once, since its URL may be wrong.
template <class Attempt>
std::invoke_result_t<Attempt, const Feed&> AppendSender::retry(const Attempt& attempt) {
    constexpr int most_retries = 6;
    std::optional<Error> doubt;
    retries_ = 0;
    const auto on_retry = [&](const Error& failure, Duration pause) {
        if (failure.code() == ErrorCode::outcome_unknown) {
            doubt = failure;
        }
        if (++retries_ > most_retries || !producer_ || !(doubt || reached_) || !keeps_producers()) {
            throw doubt.value_or(failure);
        }
        warn_of_retry(failure, pause);
    };
    auto result =
        with_retries({.on_retry = on_retry}, {}, [&] { return std::visit(attempt, feed()); });
    reached_ = true;
    return result;
}

/// A server of release 0.1 ignores a producer, and would store a retry again. One that cannot
/// be asked just now is taken to be newer.
bool AppendSender::keeps_producers() try {
    std::visit([&](const auto& to) { to.producer(*producer_); }, feed());
    return true;
} catch (const Error& error) {
    return may_pass(error);
}

std::optional<ProducerState> AppendSender::stored_state() try {
    return retry([&](const auto& to) { return to.producer(*producer_); });
} catch (const Error& error) {
    // The server keeps no producers.
    if (error.code() != ErrorCode::not_found) {
        throw;
    }
    file_producer_.reset();
    return std::nullopt;
}

std::uint64_t AppendSender::start(const std::vector<std::filesystem::path>& inputs,
                                  const InputReaderOptions& options, bool resumable) {
    file_producer_ = resumable ? FileProducer::take(inputs) : std::nullopt;
    if (!file_producer_) {
        producer_ = address_.is_remote() ? std::optional{Producer::random()} : std::nullopt;
        return 0;
    }
    producer_ = Producer{file_producer_->name()};
    const auto stored = stored_state();
    if (stored && start_with(inputs, options, *stored)) {
        producer_->sequence = stored->sequence;
        print_message("feedlog: an earlier run stopped after " + count_of_events(stored->events) +
                      " of this input, so this one goes on from there");
        return stored->events;
    }
    if (stored) {
        warn("an earlier run stopped after " + count_of_events(stored->events) +
             " of these files. They have changed, so all their events are appended");
        finish();
    }
    return 0;
}

AppendResult AppendSender::append(const Drafts& drafts) {
    if (producer_) {
        ++producer_->sequence;
    }
    AppendResult result =
        retry([&](const Appendable& to) { return to.append(drafts, {.producer = producer_}); });
    // An attempt whose answer was lost has appended them.
    if (retries_ > 0 && result.duplicates == drafts.size()) {
        result.duplicates = 0;
    }
    return result;
}

void AppendSender::finish() {
    if (file_producer_) {
        retry([&](const auto& to) { return to.forget(*producer_); });
    }
}

} // namespace feedlog::tools
