#include "internal/claim_poll.hpp"

#include "base/errors.hpp"
#include "groups/claim_commit.hpp"
#include "groups/group_editor.hpp"
#include "store/waiting.hpp"
#include "tables/group_retention.hpp"
#include "tables/reading.hpp"

namespace feedlog {

namespace {

/// A scan that finds no match commits the group's position after this many bytes, and when the
/// claim stops waiting.
constexpr std::size_t max_unsaved_bytes = 16 * slice_bytes;

} // namespace

struct ClaimPoll::State {
    Group group;
    ClaimOptions options;
    ClaimScan scan{};
    bool saved_on_leaving = false;
    std::optional<ClaimLines::Place> place{}; ///< From its first wait on.

    // As of the last look.
    Id tip{};
    std::uint64_t revision = 0;
    std::optional<Duration> due_in{};

    const OpenLog& log() const { return OpenLog::of(group.feed()); }
};

ClaimPoll::ClaimPoll(Group group, const ClaimOptions& options)
    : state_{std::make_unique<State>(std::move(group), options)} {
    require(options.limit > 0 && options.max_bytes > 0, "a claim's limit must be at least 1");
    check_claim_lease(options.lease);
    state_->options.limit = std::min(options.limit, max_claim_events);
    state_->log().commits();
    const Txn transaction = state_->log().read();
    const TipMarker marker = TipMarker::read(transaction, state_->group.feed().name());
    state_->scan.follow(transaction, marker,
                        GroupState::read(transaction, marker, state_->group.name()));
}

ClaimPoll::~ClaimPoll() = default;

const Filter& ClaimPoll::filter() const {
    return state_->scan.filter();
}

ClaimPoll::Next ClaimPoll::look(bool leaving) {
    State& self = *state_;
    const Time now = self.log().now();
    const Txn transaction = self.log().read();
    const TipMarker marker = TipMarker::read(transaction, self.group.feed().name());
    const GroupState group = GroupState::read(transaction, marker, self.group.name());
    self.tip = marker.tip;
    self.revision = group.revision;
    self.due_in.reset();
    if (const auto first = DueEntry::first_from(transaction, group, {});
        first && first->due_ms != never_ms) {
        self.due_in = to_time(first->due_ms) - now;
    }
    ClaimScan& scan = self.scan;
    scan.follow(transaction, marker, group);
    // New events may join due ones, and the scan under the write lock is too short to find them.
    scan.advance(transaction, marker, scan.filter().empty() ? 1 : self.options.limit, slice_bytes);
    const bool has_due =
        self.due_in && (*self.due_in <= Duration{} || is_ahead(group.latest_start_ms, now));
    if (has_due || !scan.matches().empty() || scan.unsaved_bytes() >= max_unsaved_bytes) {
        return Next::take;
    }
    if (scan.reached() < marker.tip) {
        return Next::look;
    }
    return leaving && scan.unsaved_bytes() > 0 && !std::exchange(self.saved_on_leaving, true)
               ? Next::take
               : Next::wait;
}

Claim ClaimPoll::take(std::size_t max_bytes) {
    ClaimOptions options = state_->options;
    options.max_bytes = std::clamp<std::size_t>(max_bytes, 1, options.max_bytes);
    for (std::size_t step = max_claim_events;; step /= 2) {
        options.limit = std::min(options.limit, step);
        try {
            return state_->log().write(
                [&](WriteContext& write) {
                    return commit_claim(write, state_->group, state_->scan, options, step);
                },
                options.limit * pending_entry_bytes);
        } catch (const Error& error) {
            // The reserve of a full file may still have room for a smaller claim.
            if (error.code() != ErrorCode::no_space || step == 1) {
                throw;
            }
        }
    }
}

Watch ClaimPoll::watch(const std::function<void()>& woken) const {
    const Group& group = state_->group;
    const std::string topic = group_topic(group.feed().name(), group.name());
    if (!state_->place) {
        state_->place.emplace(state_->log().store().claim_lines(), topic);
    }
    if (auto behind_others = state_->place->wait_to_be_first(woken)) {
        return Watch{std::move(behind_others)};
    }
    // The feed's watch comes first, since it keeps the log open.
    struct Both {
        Watch of_feed;
        std::shared_ptr<void> of_group;
    };
    auto both = std::make_shared<Both>(group.feed().watch(state_->tip, woken), nullptr);
    both->of_group = state_->log().store().waiters().add(topic, {state_->revision, 0}, woken);
    return Watch{std::move(both)};
}

std::optional<Duration> ClaimPoll::due_in() const {
    return state_->due_in;
}

// Another worker's claim need not wake the first in line: it can only follow an append or a due
// time, which wakes that one too.
Claim Group::claim(const ClaimOptions& options) const {
    const Deadline deadline = deadline_after(options.wait);
    ClaimPoll poll{*this, options};
    while (!options.stop.stop_requested()) {
        const bool leaving = Deadline::clock::now() >= deadline;
        const ClaimPoll::Next next = poll.look(leaving);
        if (next == ClaimPoll::Next::take) {
            if (Claim claim = poll.take(options.max_bytes); !claim.events.empty()) {
                return claim;
            }
        } else if (next == ClaimPoll::Next::wait) {
            if (leaving) {
                break;
            }
            const Deadline due = deadline_after(poll.due_in().value_or(Duration::max()));
            wait_until_woken([&](const auto& woken) { return poll.watch(woken); },
                             std::min(deadline, due), options.stop);
        }
    }
    return {};
}

} // namespace feedlog
