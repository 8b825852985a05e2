#include "base/errors.hpp"
#include "groups/group_editor.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// Commits what `change` does with the pending events of a receipt, if its claim holds them all.
bool settle(const Group& group, const ClaimReceipt& receipt, const auto& change) {
    require(!receipt.ids || receipt.ids->size() <= max_claim_events,
            "there are more ids than a claim can hold: 1000");
    return OpenLog::of(group.feed()).write([&](WriteContext& write) {
        GroupEditor editor{write, group};
        const auto held = editor.pending_table().held_by(receipt);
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
            editor.pending_table().finish(held);
        }
    });
}

std::optional<Nacked> Group::nack(const ClaimReceipt& receipt, const NackOptions& options) const {
    check_nack_delay(options.delay);
    require(!options.permanent || options.delay == Duration{}, "a permanent nack takes no delay");
    const std::string reason =
        options.reason.empty() ? "a worker nacked it, and gave no reason" : options.reason;
    Nacked nacked;
    const auto change = [&](GroupEditor& editor, const PendingEvents& all) {
        const GroupSettingsRecord settings =
            GroupSettingsRecord::read(editor.transaction(), editor.state());
        // With no delay the due time is 0, so that the event is due even if the clock steps back.
        const auto due_ms = options.delay == Duration{} ? 0 : to_ms(editor.now() + options.delay);
        const bool names_no_event = !receipt.ids && all.size() > 1;
        nacked = {};
        for (PendingEvent held : all) {
            // The worker has survived this event, so the event did not cause the earlier expiries,
            // and gets those attempts back.
            held.entry.attempts -= held.entry.shared_expiries;
            if (held.entry.gone) {
                editor.remove_lost(held);
            } else if (options.permanent || held.entry.attempts >= settings.max_attempts) {
                ++(editor.give_up(held, settings, reason) ? nacked.dead_lettered : nacked.parked);
            } else {
                editor.pending_table().replace(held,
                                               {.due_ms = due_ms,
                                                .attempts = held.entry.attempts,
                                                .expiries = names_no_event ? 1U : 0U,
                                                .start_ms = std::min(due_ms, to_ms(editor.now()))});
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
            PendingEntry extended = held.entry;
            extended.start_ms = to_ms(editor.now());
            extended.due_ms = to_ms(editor.now() + lease);
            sooner = sooner || extended.due_ms < held.entry.due_ms;
            editor.pending_table().replace(held, extended);
        }
        if (sooner) {
            editor.wake();
        }
    });
}

bool Group::release(const ClaimReceipt& receipt) const {
    return settle(*this, receipt, [](GroupEditor& editor, const PendingEvents& all) {
        for (const PendingEvent& held : all) {
            if (held.entry.gone) {
                editor.remove_lost(held);
            } else {
                editor.pending_table().replace(held,
                                               {.attempts = held.entry.attempts - 1,
                                                .expiries = held.entry.expiries,
                                                .shared_expiries = held.entry.shared_expiries});
            }
        }
        editor.wake();
    });
}

} // namespace feedlog
