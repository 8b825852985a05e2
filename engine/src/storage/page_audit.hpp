#pragma once

#include "storage/txn.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace feedlog {

/// Checks LMDB's own bookkeeping in a snapshot, which no checksum covers. A wrong list of free
/// pages harms no read, but the next commit would write over records. A wrong key in a branch page
/// harms no walk, but misleads a search.
class PageAudit {
public:
    explicit PageAudit(const Txn& transaction);

    /// Takes each record of the snapshot.
    void visit(Record record);

    /// What is wrong, if anything.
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

} // namespace feedlog
