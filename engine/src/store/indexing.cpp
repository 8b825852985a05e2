#include "store/indexing.hpp"

#include "storage/keys.hpp"
#include "tables/index_records.hpp"
#include "tables/lookup.hpp"
#include "tables/subject_index.hpp"

namespace feedlog {

namespace {

/// A feed that holds less has too few segments for a run.
constexpr std::uint64_t least_indexed_bytes = std::uint64_t{stretches_per_new_run} * 4096;

/// The name of the next feed after `name` that is large enough for an index and has none.
std::optional<std::string> unindexed_after(const Txn& transaction, const std::string& name) {
    std::optional<std::string> found;
    walk_prefix(
        transaction, keys::marker_table, keys::just_after(keys::marker(name)), [&](Record record) {
            const TipMarker marker = unseal(record) ? TipMarker::decode(record) : TipMarker{};
            if (marker.bytes >= least_indexed_bytes && marker.index.through == Id{}) {
                found = marker.name;
            }
            return !found;
        });
    return found;
}

} // namespace

void finish_index(const OpenLog& log, const std::string& feed, const std::stop_token& stop) {
    const auto is_due = [&] {
        const auto marker = TipMarker::find(log.read(), feed);
        return marker && index_is_due(*marker);
    };
    while (!stop.stop_requested() && is_due()) {
        // Each commit that edits a feed takes a step on its index.
        log.write([&](WriteContext& write) { write.edit(feed).replan(); });
    }
}

void report_damaged_index(const OpenLog& log, const TipMarker& marker) {
    if (log.options().access == Access::read) {
        return;
    }
    const auto discard = [name = marker.name, seen = marker.index.through](WriteContext& write) {
        if (const auto now = write.find(name); now && now->index.through == seen) {
            discard_index(write.open(*now).marker());
        }
    };
    // If it fails, the next reader tries again.
    log.commits().submit({.apply = discard}, [](const std::exception_ptr&) {});
}

void index_upgraded_feeds(const OpenLog& log, const std::stop_token& stop) {
    const auto next = [&](const std::string& name) { return unindexed_after(log.read(), name); };
    for (auto feed = next(""); feed; feed = next(*feed)) {
        log.write([&](WriteContext& write) { discard_index(write.edit(*feed).marker()); });
        finish_index(log, *feed, stop);
        if (stop.stop_requested()) {
            return;
        }
    }
    log.write([](WriteContext& write) { write.transaction().erase(keys::upkeep_after_upgrade()); });
}

} // namespace feedlog
