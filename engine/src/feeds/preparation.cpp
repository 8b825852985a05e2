#include "feeds/preparation.hpp"

#include "internal/scan.hpp"
#include "tables/reading.hpp"

namespace feedlog {

namespace {

/// Searches one slice, and returns the feed's tip if there is more to search.
std::optional<Id> search_slice(const OpenLog& log, const std::string& feed, Condition& condition,
                               std::size_t max_bytes) {
    const Txn transaction = log.read();
    const auto marker = TipMarker::find(transaction, feed);
    return !marker || condition.search(transaction, *marker, max_bytes)
               ? std::nullopt
               : std::optional{marker->tip};
}

} // namespace

AppendContext prepare_append(const OpenLog& log, const std::string& feed,
                             const AppendOptions& options) {
    std::optional<Condition> condition = Condition::of(options);
    // Each round goes to the tip that it began with, so that a busy feed cannot keep it going.
    constexpr int most_rounds = 4;
    auto tip = condition ? search_slice(log, feed, *condition, slice_bytes) : std::nullopt;
    for (int round = 0; tip && round < most_rounds; ++round) {
        for (const Id goal = *tip; tip && condition->reached() < goal;) {
            if (options.stop.stop_requested()) {
                throw Error{ErrorCode::cancelled, "the search for the condition was stopped"};
            }
            tip = search_slice(log, feed, *condition, slice_bytes);
        }
    }
    AppendContext context = log.append_context(feed);
    context.condition = std::move(condition);
    return context;
}

bool needs_long_search(const Feed& feed, const AppendOptions& options) {
    constexpr std::size_t short_search_bytes = 128 << 10;
    auto condition = Condition::of(options);
    return condition &&
           search_slice(OpenLog::of(feed), feed.name(), *condition, short_search_bytes);
}

} // namespace feedlog
