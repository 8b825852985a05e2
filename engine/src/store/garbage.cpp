#include "store/garbage.hpp"

#include "storage/hidden_records.hpp"
#include "storage/keys.hpp"

#include <array>

namespace feedlog {

namespace {

/// Records that share a page are cheap to free, and a feed may have millions of them.
constexpr std::size_t small_record_bytes = 512;
constexpr std::size_t small_records_per_page = 8;

/// Returns whether there may be more to free.
bool collect_step(Txn& transaction) {
    const auto garbage = transaction.first_in(keys::garbage_table);
    if (!garbage) {
        return false;
    }
    // The checksum covers the key, and a wrong number would free a living feed.
    decode<NoFields>(*garbage);
    const std::uint64_t feed_number = keys::number_in(garbage->key, 0);
    // The number is a feed's or a group's, and the tables of the other kind have nothing under it.
    const std::array tables{
        keys::segments(feed_number),        keys::dedup_records(feed_number),
        keys::requests(feed_number),        keys::request_index(feed_number),
        keys::pending_entries(feed_number), keys::pending_due_entries(feed_number),
        keys::claims(feed_number),          keys::producers(feed_number),
        keys::producer_uses(feed_number),   keys::discarded_ranges(feed_number),
        keys::index(feed_number),           keys::lanes(feed_number)};
    const auto* table = tables.begin();
    for (std::size_t cost = 0; cost < segments_per_step * small_records_per_page;) {
        if (const auto record = transaction.first_in(*table)) {
            cost += record->value.size() < small_record_bytes ? 1 : small_records_per_page;
            transaction.erase(record->key);
            continue;
        }
        if (const auto key = find_hidden(transaction, *table, *table)) {
            transaction.mend_key(*key);
        }
        if (++table == tables.end()) {
            transaction.erase(keys::garbage(feed_number));
            break;
        }
    }
    return transaction.first_in(keys::garbage_table).has_value();
}

} // namespace

void collect_garbage(const OpenLog& log, const std::stop_token& stop) {
    const auto step = [](WriteContext& write) { return collect_step(write.transaction()); };
    while (log.write(step) && !stop.stop_requested()) {
    }
}

} // namespace feedlog
