#pragma once

// Damage to a key can move its record out of the range that a walk visits. The record still lies
// in its old place, which is where the walk starts or ends, so a look at both ends finds it.

#include "storage/txn.hpp"

namespace feedlog {

/// The damaged key of a record that a walk under `prefix` may have missed. The walk began at
/// `from`, and was stopped at `through` or else went to the end.
std::optional<std::string> find_hidden(const Txn& transaction, std::string_view prefix,
                                       std::string_view from,
                                       std::optional<std::string_view> through = {});

/// Throws `damaged` if there is such a record.
void check_none_is_hidden(const Txn& transaction, std::string_view prefix, std::string_view from,
                          std::optional<std::string_view> through = {});

} // namespace feedlog
