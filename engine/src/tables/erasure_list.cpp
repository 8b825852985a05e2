#include "tables/erasure_list.hpp"

#include "storage/keys.hpp"
#include "tables/lookup.hpp"
#include "tables/segment_ref.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// As many as fill a page.
constexpr std::size_t ids_per_record = 253;

constexpr std::size_t ids_per_page_of_list = 1000;

struct ListEnd {
    std::uint64_t version = 0; ///< The one in the key of the last record.

    static void fields(auto& self, auto& visit) { visit(self.version); }
};

struct ErasedIds {
    std::uint64_t feed_number = 0;
    std::vector<Id> ids;

    static void fields(auto& self, auto& visit) { visit(self.feed_number, self.ids); }
};

} // namespace

// Versions follow the clock, so a record that is made after a restore still comes after those that
// a mirror has seen.
void list_erased(WriteContext& write, const TipMarker& marker, std::span<const Id> ids, Time now) {
    const std::string prefix = keys::erasures(marker.name);
    while (!ids.empty()) {
        const auto part = ids.first(std::min(ids.size(), ids_per_record));
        const std::uint64_t version = write.next_version(now);
        save(write.transaction(), keys::with_number(prefix, version),
             ErasedIds{marker.number, {part.begin(), part.end()}});
        save(write.transaction(), prefix, ListEnd{version});
        ids = ids.subspan(part.size());
    }
}

ErasurePage read_erasures(const Txn& transaction, std::string_view feed, std::uint64_t after) {
    const auto marker = TipMarker::find(transaction, feed);
    const std::string prefix = keys::erasures(feed);
    const auto end = find_record(transaction, prefix);
    if (!marker && !end) {
        throw no_such_feed(feed);
    }
    ErasurePage page{.next = end ? decode<ListEnd>(*end).version : 0};
    if (end ? after >= page.next : !transaction.first_in(prefix)) {
        return page;
    }
    walk_all(transaction, prefix, keys::with_number(prefix, after + 1), [&](Record record) {
        auto [feed_number, ids] = decode<ErasedIds>(record);
        if (marker && marker->number != feed_number) {
            // The feed has been dropped since, and an import may have used these ids again.
            EventFinder finder{transaction, *marker};
            std::erase_if(ids, [&](Id id) { return finder.find(id).has_value(); });
        }
        page.ids.insert(page.ids.end(), ids.begin(), ids.end());
        page.next = keys::number_in(record.key, 2);
        return page.ids.size() < ids_per_page_of_list;
    });
    return page;
}

std::pair<std::uint64_t, std::vector<Id>> erased_in(Record record) {
    if (record.key.size() == keys::erasures("").size()) {
        return {};
    }
    auto [feed_number, ids] = decode<ErasedIds>(record);
    return {feed_number, std::move(ids)};
}

std::vector<Id> unlisted(const Txn& transaction, std::string_view feed, std::span<const Id> ids) {
    std::vector<Id> listed;
    const std::string prefix = keys::erasures(feed);
    walk_readable(transaction, prefix, keys::just_after(prefix), [&](Record record) {
        std::ranges::copy_if(decode<ErasedIds>(record).ids, std::back_inserter(listed),
                             [&](Id id) { return std::ranges::binary_search(ids, id); });
        return true;
    });
    std::ranges::sort(listed);
    std::vector<Id> rest;
    std::ranges::set_difference(ids, listed, std::back_inserter(rest));
    return rest;
}

} // namespace feedlog
