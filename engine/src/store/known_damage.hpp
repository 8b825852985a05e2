#pragma once

// The damage that is known of a file: what the last check has stored in it, and what this process
// has met since. Any thread may use it.

#include "storage/txn.hpp"
#include "store/warnings.hpp"

#include <mutex>
#include <set>

namespace feedlog {

class KnownDamage {
public:
    explicit KnownDamage(Warnings& warnings) : warnings_{warnings} {}

    /// From now on, new damage raises this count, which all processes share.
    void start(std::atomic<std::uint32_t>& count) { count_ = &count; }

    /// Warns of it, unless that was done before.
    void note(const Damage& damage);

    std::vector<Damage> list(const Txn& snapshot);

    /// Forgets all but what a check has found.
    void keep_only(const std::vector<Damage>& found);

    /// What the file lists.
    static std::vector<Damage> stored(const Txn& snapshot);

    /// Replaces that, which also has each process forget what it has met.
    static void store(Txn& transaction, const std::vector<Damage>& damage);

private:
    Warnings& warnings_;
    std::atomic<std::uint32_t>* count_ = nullptr;

    std::mutex mutex_;
    std::vector<Damage> met_;
    std::set<std::string> warned_of_;
    std::optional<std::uint64_t> revision_; ///< Of the stored list, when it was last read.
};

/// Adds damage to a list unless that has it, perhaps as seen from another position.
void add_once(std::vector<Damage>& list, const Damage& damage);

} // namespace feedlog
