#include "tables/erasure_list.hpp"

#include "storage/keys.hpp"
#include "tables/lookup.hpp"

#include <algorithm>

namespace feedlog {

namespace {

/// As many as fill a page.
constexpr std::size_t ids_per_record = 254;

constexpr std::size_t ids_per_page_of_list = 1000;

struct ErasedIds {
    std::vector<Id> ids;

    static void fields(auto& self, auto& visit) { visit(self.ids); }
};

} // namespace

// Versions follow the clock, so a record that is made after a restore still comes after those that
// a mirror has seen.
void list_erased(WriteContext& write, TipMarker& marker, std::span<const Id> ids, Time now) {
    while (!ids.empty()) {
        const auto part = ids.first(std::min(ids.size(), ids_per_record));
        marker.last_erasure = write.next_version(now);
        save(write.transaction(),
             keys::with_number(keys::erasures(marker.number), marker.last_erasure),
             ErasedIds{{part.begin(), part.end()}});
        ids = ids.subspan(part.size());
    }
}

ErasurePage read_erasures(const Txn& transaction, const TipMarker& marker, std::uint64_t after) {
    ErasurePage page{.next = marker.last_erasure};
    if (after >= marker.last_erasure) {
        return page;
    }
    const std::string prefix = keys::erasures(marker.number);
    walk_prefix(transaction, prefix, keys::with_number(prefix, after + 1), [&](Record record) {
        std::ranges::copy(decode<ErasedIds>(record).ids, std::back_inserter(page.ids));
        page.next = keys::number_in(record.key, 1);
        return page.ids.size() < ids_per_page_of_list;
    });
    return page;
}

std::vector<Id> unlisted(const Txn& transaction, const TipMarker& marker, std::span<const Id> ids) {
    std::vector<Id> listed;
    const std::string prefix = keys::erasures(marker.number);
    walk_prefix(transaction, prefix, prefix, [&](Record record) {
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
