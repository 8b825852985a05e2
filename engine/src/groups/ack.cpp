#include "groups/group_editor.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// Retried in one commit. A full file may have room for no more than a few changed pages.
constexpr std::uint64_t retries_per_step = 256;

/// Commits what `change` does with the flights of a receipt, if its claim holds them.
bool settle(const Group& group, const ClaimReceipt& receipt, const auto& change) {
    if (receipt.ids && receipt.ids->size() > max_claim_events) {
        throw Error{ErrorCode::invalid_argument, "there are more ids than a claim can hold: 1000"};
    }
    return OpenLog::of(group.feed()).write([&](WriteContext& write) {
        GroupEditor editor{write, group};
        const auto held = editor.flights().held_by(receipt);
        if (held) {
            change(editor, *held);
            editor.save();
        }
        return held.has_value();
    });
}

using PendingEvents = std::vector<PendingEvent>;

} // namespace

bool Group::ack(const ClaimReceipt& receipt) const {
    return settle(*this, receipt, [](GroupEditor& editor, const PendingEvents& all) {
        for (const PendingEvent& held : all) {
            editor.flights().remove(held);
        }
    });
}

std::optional<Nacked> Group::nack(const ClaimReceipt& receipt, const NackOptions& options) const {
    check_nack_delay(options.delay);
    if (options.permanent && options.delay != Duration{}) {
        throw Error{ErrorCode::invalid_argument, "a permanent nack takes no delay"};
    }
    const std::string reason =
        options.reason.empty() ? "a worker nacked it, and gave no reason" : options.reason;
    Nacked nacked;
    const auto change = [&](GroupEditor& editor, const PendingEvents& all) {
        const GroupSettingsRecord terms =
            GroupSettingsRecord::read(editor.transaction(), editor.state());
        // With no delay it is due whatever the clock does.
        const auto due_ms = options.delay == Duration{} ? 0 : to_ms(editor.now() + options.delay);
        const bool is_vague = !receipt.ids && all.size() > 1;
        nacked = {};
        for (PendingEvent held : all) {
            // The worker has survived this event, so it was not why earlier claims expired.
            held.flight.attempts -= held.flight.unproven;
            if (held.flight.gone) {
                editor.write_off(held);
            } else if (options.permanent || held.flight.attempts >= terms.max_attempts) {
                ++(editor.give_up(held, terms, reason) ? nacked.dead_lettered : nacked.parked);
            } else {
                editor.flights().replace(held, {.due_ms = due_ms,
                                                .attempts = held.flight.attempts,
                                                .expiries = is_vague ? 1U : 0U});
            }
        }
        editor.wake();
    };
    return settle(*this, receipt, change) ? std::optional{nacked} : std::nullopt;
}

bool Group::extend(const ClaimReceipt& receipt, Duration lease) const {
    check_claim_lease(lease);
    return settle(*this, receipt, [&](GroupEditor& editor, const PendingEvents& all) {
        bool sooner = false;
        for (const PendingEvent& held : all) {
            PendingEntry extended = held.flight;
            extended.due_ms = to_ms(editor.now() + lease);
            sooner = sooner || extended.due_ms < held.flight.due_ms;
            editor.flights().replace(held, extended);
        }
        if (sooner) {
            editor.wake();
        }
    });
}

bool Group::release(const ClaimReceipt& receipt) const {
    return settle(*this, receipt, [](GroupEditor& editor, const PendingEvents& all) {
        for (const PendingEvent& held : all) {
            if (held.flight.gone) {
                editor.write_off(held);
            } else {
                editor.flights().replace(held, {.attempts = held.flight.attempts - 1,
                                                .expiries = held.flight.expiries,
                                                .unproven = held.flight.unproven});
            }
        }
        editor.wake();
    });
}

// It goes up through the ids, so an event that is parked again meanwhile is not retried twice.
std::uint64_t Group::retry(std::uint64_t limit) const {
    limit = std::min(limit, OpenLog::of(feed_).write([&](WriteContext& write) {
        return GroupEditor{write, *this}.state().parked;
    }));
    std::uint64_t total = 0;
    Id last;
    const auto step = [&](WriteContext& write) {
        GroupEditor editor{write, *this};
        std::uint64_t count = 0;
        Id reached = last;
        for (; count < std::min(limit - total, retries_per_step); ++count) {
            const auto entry =
                DueEntry{never_ms, reached}.next(editor.transaction(), editor.state());
            if (!entry) {
                break;
            }
            reached = entry->id;
            editor.flights().replace(
                {reached, PendingEntry::read(editor.transaction(), editor.state(), reached)}, {});
        }
        editor.wake();
        editor.save();
        return std::pair{count, reached};
    };
    for (std::uint64_t count = 1; count > 0 && total < limit; total += count) {
        std::tie(count, last) = OpenLog::of(feed_).write(step);
    }
    return total;
}

} // namespace feedlog
