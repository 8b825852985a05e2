#pragma once

#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "store/opening.hpp"

// Damage to a record that leaves LMDB's pages sound.

namespace feedlog::test {

inline void tamper(const std::string& path, const std::function<void(Txn&)>& change) {
    open_store(path, {})->environment().write([&](Txn& transaction, Space&) {
        transaction.spill();
        change(transaction);
    });
}

inline void flip_byte(Txn& transaction, const std::string& key, std::size_t offset) {
    std::string value{find_record(transaction, key)->value};
    value.at(offset) ^= 1;
    value.copy(transaction.put(key, value.size()).data(), value.size());
}

} // namespace feedlog::test
