#include "tables/tip_marker.hpp"

#include "base/invariant.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <feedlog/text.hpp>

namespace feedlog {

TipMarker TipMarker::decode(Record record) {
    auto marker = feedlog::decode<TipMarker>(record);
    marker.name = record.key.substr(keys::marker_table.size());
    return marker;
}

std::optional<TipMarker> TipMarker::find(const Txn& transaction, std::string_view name) {
    const auto record = find_record(transaction, keys::marker(name));
    return record ? std::optional{decode(*record)} : std::nullopt;
}

TipMarker TipMarker::read(const Txn& transaction, std::string_view name) {
    auto marker = find(transaction, name);
    if (!marker) {
        throw no_such_feed(name);
    }
    return std::move(*marker);
}

TipMarker TipMarker::same_feed(const std::optional<TipMarker>& current) const {
    if (!current || current->number != number) {
        throw no_such_feed(name);
    }
    return *current;
}

FeedInfo TipMarker::info(Time now) const {
    FeedInfo info{.name = name,
                  .count = count,
                  .bytes = bytes,
                  .appended = appended,
                  .tip = tip,
                  .scheduled = scheduled,
                  .settings = settings};
    const std::uint64_t saved = compression.saved_bytes;
    info.stored_bytes = saved == 0 ? bytes : std::min(bytes, bytes + hidden_bytes - saved);
    if (count > 0) {
        info.first_id = first;
    }
    if (horizon != Id{}) {
        info.trimmed_through = horizon;
    }
    if (tombstones_expired_through != Id{}) {
        info.tombstones_expired_through = tombstones_expired_through;
    }
    if (last_append_ms) {
        info.last_append_at = to_time(*last_append_ms);
    }
    if (settings.stale_after) {
        info.fresh = info.last_append_at &&
                     std::chrono::abs(now - *info.last_append_at) < *settings.stale_after;
    }
    if (is_ahead(tip.ms, now)) {
        info.ids_ahead = to_time(tip.ms) - now;
    }
    return info;
}

void TipMarker::assert_consistent() const {
    FEEDLOG_ASSERT(base <= tip && horizon <= tip);
    FEEDLOG_ASSERT(count == 0 ? first == Id{} : std::max(base, horizon) < first && first <= tip);
    FEEDLOG_ASSERT((count == 0) == (bytes == 0) && (hidden_count == 0) == (hidden_bytes == 0));
}

Error no_such_feed(std::string_view name) {
    return {ErrorCode::not_found, "the feed " + quote(name) + " does not exist"};
}

} // namespace feedlog
