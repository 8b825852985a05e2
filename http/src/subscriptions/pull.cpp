#include "subscriptions/erasure_follower.hpp"
#include "subscriptions/transfer.hpp"

#include <feedlog/text.hpp>
#include <feedlog/transit.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::http {
namespace {

/// Short of the 30 seconds after which many proxies give up.
constexpr Duration long_poll_time = std::chrono::seconds{25};

bool is_from_feedlog(const Batch& batch) {
    return batch.tip() || batch.stable();
}

class Pull final : public Transfer {
public:
    Pull(const TransferContext& context, Pairs headers)
        : Transfer{context}, source_{subscription().url,
                                     {.ca_cert = subscription().ca_cert,
                                      .timeout = subscription().timeout,
                                      .headers = std::move(headers)}} {}

private:
    void move_batch() override {
        const Batch batch = read_source();
        // A read that was stopped returns an empty batch, which is no contact with the source.
        if (context().stop.stop_requested()) {
            return;
        }
        // Erasures also reach a mirror that cannot store this batch.
        if (is_from_feedlog(batch)) {
            follow_erasures();
        }
        if (!handle_gap(batch)) {
            return;
        }
        check_not_behind(batch);
        try {
            store(batch);
            limit_ = std::min(2 * limit_, ReadOptions{}.limit);
        } catch (const Error& failure) {
            // Under a small size cap, a whole batch may never fit.
            if (failure.code() != ErrorCode::no_space || batch.size() < 2) {
                throw;
            }
            limit_ = batch.size() / 2;
        }
    }

    Batch read_source() try {
        return read(source_, limit_,
                    erasures_.has_list() ? ErasureFollower::poll_time : long_poll_time);
    } catch (const Error& failure) {
        // A feed that was dropped still lists its erasures.
        if (failure.code() == ErrorCode::not_found) {
            follow_erasures();
        }
        throw;
    }

    void follow_erasures() {
        if (subscription().keep_ids) {
            erasures_.follow(cursor().position.id().value_or(Id{}), context().stop);
        }
    }

    /// Detects a source that has gone back in time. A dropped feed, with the tip `0-0`, reports a
    /// gap instead.
    void check_not_behind(const Batch& batch) const {
        if (const auto tip = batch.tip(); tip && *tip != Id{} && tip < cursor().position.id()) {
            throw Error{ErrorCode::conflict,
                        fmt::format("the source ends at {}, before the position {}: it may have "
                                    "been restored from a backup",
                                    to_string(*tip), to_string(cursor().position))};
        }
    }

    void store(const Batch& batch) {
        SubscriptionStep step = new_step(batch);
        step.horizon = horizon_before(batch);
        // A stop ends that read with no answer.
        if (context().stop.stop_requested()) {
            return;
        }
        for (const Event& event : batch) {
            const auto json = subscription().keep_ids
                                  ? std::string{event.json()}
                                  : loop_guard().stamp(event, origin_.mark(event));
            if (!json) {
                step.position = event.position();
                continue;
            }
            const auto refusal = add(event, *json, step.pulled);
            if (!refusal) {
                step.position = event.position();
                step.flowed = true;
            } else if (subscription().dead_letter.empty()) {
                block_at(event, *refusal, step);
                return;
            } else if (commit_dead_letter(std::move(step), event, *refusal)) {
                step = new_step(batch);
            } else {
                return;
            }
        }
        step.position = batch.position();
        step.caught_up = !batch.cut();
        commit(std::move(step));
    }

    SubscriptionStep new_step(const Batch& batch) const {
        // The source may have a higher limit on an event's size than the default.
        return {.position = cursor().position,
                .pulled =
                    Drafts{{.keep_ids = subscription().keep_ids, .max_event_bytes = SIZE_MAX}},
                .contact = true,
                .discarded = batch.discarded(),
                .source = source_.key()};
    }

    /// Returns why the event is invalid, if it is.
    std::optional<Error> add(const Event& event, std::string_view json, Drafts& drafts) const {
        // Every event of this source would fail, so do not send them to the dead-letter feed.
        if (subscription().keep_ids && !event.position().id()) {
            throw Error{ErrorCode::conflict,
                        "the source's id " + quote(to_string(event.position())) +
                            " is not of the form <ms>-<seq>, so ids cannot be kept"};
        }
        try {
            drafts.add_json(json);
            return std::nullopt;
        } catch (const Error& refusal) {
            return refusal;
        }
    }

    /// Commits the events before the invalid one, and throws unless the subscription has changed.
    void block_at(const Event& event, const Error& refusal, const SubscriptionStep& before) {
        if (before.pulled.empty() || commit(before)) {
            throw Error{refusal.code(),
                        fmt::format("the event {} is invalid, so seek to that id to pass it: {}",
                                    quote(to_string(event.position())), refusal.what())};
        }
    }

    /// The id through which the source was trimmed, for a new mirror. Only a read from `0-0`
    /// reports that as a gap, and only a feedlog server accepts that position.
    std::optional<Id> horizon_before(const Batch& batch) const {
        if (!subscription().keep_ids || !cursor().position.is_oldest() || !is_from_feedlog(batch)) {
            return std::nullopt;
        }
        return source_.read({.after = Id{}, .limit = 1, .stop = context().stop}).gap();
    }

    RemoteFeed source_;
    Origin origin_{source_.key()};
    ErasureFollower erasures_{context().run, source_};
    std::size_t limit_ = ReadOptions{}.limit;
};

} // namespace

std::unique_ptr<Transfer> make_pull(const TransferContext& context, Pairs headers) {
    return std::make_unique<Pull>(context, std::move(headers));
}

} // namespace feedlog::http
