#pragma once

#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "store/opening.hpp"
#include "tables/write_context.hpp"

// Damage to a record that leaves LMDB's pages sound.

namespace feedlog::test {

inline void tamper(const std::string& path, const std::function<void(Txn&)>& change) {
    const auto apply = [&](WriteContext& write) {
        write.transaction().spill();
        change(write.transaction());
    };
    open_store(path, {})->commits().run({.apply = apply, .is_alone = true});
}

inline void flip_byte(Txn& transaction, const std::string& key, std::size_t offset) {
    std::string value{find_record(transaction, key)->value};
    value.at(offset) ^= 1;
    value.copy(transaction.put(key, value.size()).data(), value.size());
}

} // namespace feedlog::test
