#include "internal/erased.hpp"
#include "subscriptions/transfer.hpp"

#include <feedlog/text.hpp>
#include <feedlog/transit.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::http {
namespace {

/// A change to the subscription does not wake a waiting read, so reads time out this often.
constexpr Duration local_wait_time = std::chrono::seconds{1};

class Push final : public Transfer {
public:
    Push(const TransferContext& context, HttpReceiver receiver)
        : Transfer{context}, feed_{context.log.feed(subscription().feed)},
          receiver_{std::move(receiver)} {}

private:
    void move_batch() override {
        const Batch batch = read(feed_, std::min(limit_, ReadOptions{}.limit), local_wait_time);
        if (!may_continue() || !handle_gap(batch)) {
            return;
        }
        for (std::size_t first = 0; first < batch.size();) {
            const std::size_t count = receiver_.takes_batches() ? batch_size(batch, first) : 1;
            for (std::size_t index = first; first > 0 && index < first + count; ++index) {
                if (was_removed(batch[index])) {
                    return;
                }
            }
            if (!send(batch, first, count)) {
                return;
            }
            first += count;
        }
        commit({.position = batch.position(), .caught_up = !batch.cut()});
    }

    /// A batch that may have been delivered is sent again as it was, without newer events.
    std::size_t batch_size(const Batch& batch, std::size_t first) const {
        const auto through = context().run.fixed_batch(cursor());
        std::size_t end = batch.size();
        while (through && end > first + 1 && batch[end - 1].id() > *through) {
            --end;
        }
        return end - first;
    }

    bool may_continue() const {
        return !context().stop.stop_requested() && context().run.is_current() &&
               context().run.cursor().version == cursor().version;
    }

    /// Whether the event was erased since its batch was read, or removed in any way but a trim. It
    /// must then be neither sent nor stored again.
    bool was_removed(const Event& event) const {
        return !feed_.exists() ||
               (!feed_.get(event.id()) && (event.id() > feed_.info().trimmed_through ||
                                           is_listed_as_erased(feed_, event.id())));
    }

    /// Delivers the events, and returns whether the step may continue. An error names the first
    /// event.
    bool send(const Batch& batch, std::size_t first, std::size_t count) try {
        std::vector<std::string> events;
        for (std::size_t index = first; index < first + count; ++index) {
            const Event event = batch[index];
            if (receiver_.keeps_ids()) {
                events.emplace_back(event.json());
            } else if (auto json = loop_guard().stamp(event, origin_.mark(event))) {
                events.push_back(std::move(*json));
            }
        }
        if (events.empty()) {
            return true;
        }
        const Id last = batch[first + count - 1].id();
        const auto fixed = context().run.fixed_batch(cursor());
        // A batch that has only lost events to a trim or an erasure keeps its sequence.
        const bool ends_early = count == limit_ || (!subscription().filter.empty() && batch.cut() &&
                                                    batch.position().id() < fixed);
        const bool is_new_batch =
            receiver_.takes_batches() && (fixed < last || (fixed > last && ends_early));
        if (!may_continue() || (is_new_batch && !fix_batch(last))) {
            return false;
        }
        const bool again = tried_ == batch[first].position();
        tried_ = batch[first].position();
        attempts_ = again ? attempts_ + 1 : 1;
        const Producer producer = context().run.producer(cursor());
        try {
            receiver_.deliver_as(producer, events, context().stop);
        } catch (const Refused& refusal) {
            // The target has stored this batch, from before it lost events.
            if (refusal.code() == ErrorCode::sequence_conflict && fixed && !is_new_batch &&
                receiver_.sequence_of(producer, context().stop) == producer.sequence) {
                commit({.position = *fixed, .flowed = true, .contact = true});
                return false;
            }
            // The target has seen this sequence with other events, or a later one, as after a
            // restore of this log. The retry is a new producer's.
            if (refusal.code() == ErrorCode::sequence_conflict && fix_batch(last, true) &&
                attempts_ == 1) {
                return false;
            }
            return handle_refused(batch[first], count, refusal);
        } catch (const Error& failure) {
            return retry_or_give_up(batch[first], count, failure);
        }
        limit_ += limit_ < ReadOptions{}.limit ? limit_ / 8 + 1 : 0;
        return commit_through(batch, first + count, {.flowed = true});
    } catch (const Error& failure) {
        throw Error{failure.code(),
                    fmt::format("blocked at the event {}: {}", to_string(batch[first].position()),
                                failure.what()),
                    {},
                    failure.retry_after()};
    }

    bool handle_refused(const Event& event, std::size_t count, const Refused& refusal) {
        if (refusal.is_gone()) {
            give_up(fmt::format("stopped at the event {}, since the endpoint is gone: {}",
                                to_string(event.position()), refusal.what()));
            return false;
        }
        if (!refusal.blames_events()) {
            return retry_or_give_up(event, count, refusal);
        }
        if (count > 1) {
            // Halving finds the event that is to blame, or a size that the endpoint takes.
            limit_ = count / 2;
            return false;
        }
        if (was_removed(event)) {
            return false;
        }
        if (subscription().dead_letter.empty()) {
            throw Error{refusal.code(), fmt::format("{}; to pass the event, seek to {}",
                                                    refusal.what(), to_string(event.position()))};
        }
        return commit_dead_letter(
            {.contact = true, .dead_attempts = attempts_, .source = feed_.key()}, event, refusal);
    }

    /// Throws the failure, unless the event has used up its attempts. It has the last one alone.
    bool retry_or_give_up(const Event& event, std::size_t count, const Error& failure) {
        if (was_removed(event)) {
            throw Error{failure.code(),
                        "the request failed, and the event has since left the feed",
                        {},
                        failure.retry_after()};
        }
        const std::uint64_t most = subscription().max_attempts.value_or(UINT64_MAX);
        limit_ = attempts_ + 1 >= most && count > 1 ? 1 : limit_;
        if (attempts_ < most || count > 1 || context().stop.stop_requested()) {
            throw Error{failure};
        }
        return commit_dead_letter({.dead_attempts = attempts_, .source = feed_.key()}, event,
                                  failure);
    }

    /// The last delivery of a batch also commits the batch's end position, which saves a commit.
    bool commit_through(const Batch& batch, std::size_t end, SubscriptionStep step) {
        step.position = end == batch.size() ? batch.position() : batch[end - 1].position();
        step.caught_up = end == batch.size() && !batch.cut();
        step.contact = true;
        return commit(std::move(step));
    }

    Feed feed_;
    HttpReceiver receiver_;
    Origin origin_{feed_.key()};
    std::size_t limit_ = ReadOptions{}.limit;
    Position tried_;             ///< The first event of the last request.
    std::uint64_t attempts_ = 0; ///< How many requests in a row began with it.
};

} // namespace

HttpReceiver receiver_for(const Subscription& subscription, Pairs headers,
                          std::optional<std::string> signing_secret) {
    return HttpReceiver{
        subscription.url,
        {.mode = subscription.mode,
         .headers = std::move(headers),
         .keep_ids = subscription.keep_ids,
         .remote = {.ca_cert = subscription.ca_cert, .timeout = subscription.timeout},
         .signing_secret = std::move(signing_secret)}};
}

std::unique_ptr<Transfer> make_push(const TransferContext& context, HttpReceiver receiver) {
    return std::make_unique<Push>(context, std::move(receiver));
}

} // namespace feedlog::http
