#include "feeds/preparation.hpp"
#include "tables/cursor_table.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/text.hpp>
#include <feedlog/transaction.hpp>

#include <algorithm>
#include <array>
#include <set>

namespace feedlog {

namespace {

/// Thrown inside the write to roll back what the transaction has done so far.
struct ConditionFailed : std::exception {};

AppendContext context_in(const OpenLog& log, const FeedKey& feed,
                         const AppendOptions& options = {}) {
    if (feed.place != log.place()) {
        throw Error{ErrorCode::invalid_argument,
                    "the feed " + quote(feed.name) +
                        " is in another log, and a transaction stays within one file"};
    }
    return prepare_append(log, feed.name, options);
}

Refusal refusal_of_last(const std::vector<AppendResult>& appends) {
    const AppendResult& last = appends.back();
    const auto made_conflict = [&](const AppendResult& earlier) {
        return earlier.duplicates == 0 && std::ranges::count(earlier.ids, last.conflict) > 0;
    };
    return {.append = appends.size() - 1,
            .result = last,
            .conflicts_with_itself = std::ranges::any_of(appends, made_conflict)};
}

} // namespace

void Transaction::append(const Feed& feed, Drafts drafts, const AppendOptions& options) {
    appends_.push_back({feed.key(), std::move(drafts), options});
}

void Transaction::append(const Feed& feed, const NewEvent& event) {
    Drafts drafts;
    drafts.add(event);
    append(feed, std::move(drafts));
}

void Transaction::mark_gap(const Feed& feed, std::optional<Id> through) {
    gaps_.push_back({feed.key(), through});
}

void Transaction::advance(FeedKey feed, std::string name, Position position,
                          std::optional<std::uint64_t> if_version) {
    advances_.push_back({std::move(feed), std::move(name), std::move(position), if_version});
}

std::optional<Committed> Log::commit(const Transaction& transaction) const {
    Refusal ignored;
    return commit(transaction, ignored);
}

std::optional<Committed> Log::commit(const Transaction& transaction, Refusal& refusal) const {
    std::vector<AppendContext> contexts;
    std::size_t bytes = 0;
    std::set<std::array<std::string_view, 3>> producers;
    for (const auto& append : transaction.appends_) {
        if (const auto& producer = append.options.producer;
            producer &&
            !producers.insert({append.feed.name, producer->name, producer->owner}).second) {
            // A feed recognises only the retry of a producer's last sequence.
            throw Error{ErrorCode::invalid_argument,
                        "the producer " + quote(producer->name) + " appends twice to the feed " +
                            quote(append.feed.name) + ": put those events in one append"};
        }
        contexts.push_back(context_in(*log_, append.feed, append.options));
        bytes += append.drafts.bytes();
    }
    // With one time for all its events, a backup as of a time has all or none of them.
    const Time time = now();
    for (AppendContext& context : contexts) {
        context.now = time;
    }
    const auto apply = [&](WriteContext& write) {
        Committed committed;
        for (const auto& [feed, name, position, if_version] : transaction.advances_) {
            const CursorTable table{feed, log_->place()};
            check_user_may_save(write.transaction(), table, name, if_version);
            if (!table.accepts(write, name, position, if_version)) {
                refusal = {.advance = committed.cursors.size()};
                throw ConditionFailed{};
            }
            committed.cursors.push_back(table.save(write, name, position, time));
        }
        for (const auto& [feed, through] : transaction.gaps_) {
            write.check_not_mirror(feed.name);
            lose_through(write, context_in(*log_, feed), through);
        }
        for (const auto& append : transaction.appends_) {
            const AppendContext& context = contexts[committed.appends.size()];
            committed.appends.push_back(
                append_drafts(write, context, append.drafts, append.options));
            if (!committed.appends.back().accepted) {
                refusal = refusal_of_last(committed.appends);
                throw ConditionFailed{};
            }
        }
        return committed;
    };
    try {
        return log_->write(apply, bytes);
    } catch (const ConditionFailed&) {
        return std::nullopt;
    }
}

} // namespace feedlog
