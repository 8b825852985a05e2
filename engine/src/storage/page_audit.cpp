#include "storage/page_audit.hpp"

#include "storage/page.hpp"

#include <fmt/format.h>
#include <lmdb.h>
#include <unistd.h>

#include <cstring>
#include <utility>
#include <vector>

namespace feedlog {

namespace {

constexpr MDB_dbi free_list = 0;
constexpr MDB_dbi main_tree = 1;
constexpr std::uint64_t meta_pages = 2;

MDB_stat stat_of(MDB_txn* handle, MDB_dbi tree) {
    MDB_stat stat{};
    check_lmdb(mdb_stat(handle, tree, &stat), "read the log");
    return stat;
}

std::uint64_t pages_of(const MDB_stat& stat) {
    return stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages;
}

class PageAudit {
public:
    explicit PageAudit(const Tree& snapshot);

    void visit(Record record);
    std::optional<std::string> finish();

private:
    bool claim(std::uint64_t page);
    void claim_bytes(std::string_view bytes);
    std::optional<std::uint64_t> claim_free_pages();

    MDB_txn* const handle_;
    std::uint64_t page_bytes_ = 0;
    std::uint64_t records_ = 0;
    std::uint64_t unreachable_ = 0;
    std::vector<bool> claimed_;
    bool is_latest_ = false;
    std::optional<std::uintptr_t> map_address_;
    bool out_of_range_ = false;
};

PageAudit::PageAudit(const Tree& snapshot)
    : handle_{snapshot.handle()}, page_bytes_{snapshot.shape().page_bytes} {
    MDB_envinfo latest{};
    mdb_env_info(mdb_txn_env(handle_), &latest);
    claimed_.resize(latest.me_last_pgno + 1);
    is_latest_ = latest.me_last_txnid == mdb_txn_id(handle_);
}

void PageAudit::visit(Record record) {
    ++records_;
    MDB_val key{record.key.size(), const_cast<char*>(record.key.data())};
    MDB_val value{};
    unreachable_ += mdb_get(handle_, main_tree, &key, &value) == MDB_SUCCESS ? 0U : 1U;
    if (std::cmp_greater(page_bytes_, ::sysconf(_SC_PAGESIZE))) {
        // The file is from another machine, and its pages need not be aligned in the map.
        return;
    }
    if (!map_address_) {
        // A key lies within its page, and a page starts with its number.
        const auto address = reinterpret_cast<std::uintptr_t>(record.key.data());
        const std::uint64_t offset = address % page_bytes_;
        const auto page = number_at<std::uint64_t>({record.key.data() - offset, offset}, 0);
        map_address_ = address - offset - page * page_bytes_;
    }
    claim_bytes(record.key);
    claim_bytes(record.value);
}

/// Returns false if the page was claimed before, or lies outside the file.
bool PageAudit::claim(std::uint64_t page) {
    if (page < meta_pages || page >= claimed_.size()) {
        out_of_range_ = true;
        return false;
    }
    const bool was_free = !claimed_[page];
    claimed_[page] = true;
    return was_free;
}

void PageAudit::claim_bytes(std::string_view bytes) {
    const std::uint64_t start = reinterpret_cast<std::uintptr_t>(bytes.data()) - *map_address_;
    for (std::uint64_t page = start / page_bytes_;
         page * page_bytes_ < start + bytes.size() && !out_of_range_; ++page) {
        claim(page);
    }
}

/// Returns how many there are, or nothing if one of them is not free.
std::optional<std::uint64_t> PageAudit::claim_free_pages() {
    MDB_cursor* cursor = nullptr;
    check_lmdb(mdb_cursor_open(handle_, free_list, &cursor), "read the log");
    const std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> owner{cursor, mdb_cursor_close};
    std::uint64_t total = 0;
    MDB_val key{};
    MDB_val list{};
    while (mdb_cursor_get(cursor, &key, &list, MDB_NEXT) == MDB_SUCCESS) {
        const std::string_view numbers{static_cast<const char*>(list.mv_data), list.mv_size};
        const auto count = number_at<std::uint64_t>(numbers, 0);
        if (count >= list.mv_size / sizeof count) {
            return std::nullopt;
        }
        for (std::uint64_t index = 1; index <= count; ++index) {
            if (!claim(number_at<std::uint64_t>(numbers, index * sizeof count))) {
                return std::nullopt;
            }
        }
        total += count;
    }
    return total;
}

std::optional<std::string> PageAudit::finish() {
    const MDB_stat tree = stat_of(handle_, main_tree);
    if (tree.ms_entries != records_) {
        return fmt::format(
            "LMDB's pages are damaged: they should hold {} records, and {} were found",
            tree.ms_entries, records_);
    }
    if (unreachable_ > 0) {
        return fmt::format("LMDB's pages are damaged: a search by key misses {} of the records",
                           unreachable_);
    }
    const auto free_pages = claim_free_pages();
    const std::uint64_t used_pages =
        meta_pages + pages_of(tree) + pages_of(stat_of(handle_, free_list));
    // Only for the latest commit does LMDB tell how many pages there are in all.
    if (!free_pages || out_of_range_ ||
        (is_latest_ && used_pages + *free_pages != claimed_.size())) {
        return "LMDB's account of free pages is damaged, so a write may destroy events: go on with "
               "a salvage of the file";
    }
    return std::nullopt;
}

} // namespace

std::optional<std::string> audit_pages(const Tree& snapshot) {
    PageAudit audit{snapshot};
    Tree::Cursor cursor{snapshot};
    for (auto record = cursor.seek(""); record; record = cursor.next()) {
        audit.visit(*record);
    }
    return audit.finish();
}

} // namespace feedlog
