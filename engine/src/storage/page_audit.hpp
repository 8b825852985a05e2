#pragma once

#include "storage/tree.hpp"

#include <optional>
#include <string>

namespace feedlog {

/// Checks LMDB's own bookkeeping in a snapshot, which no checksum covers, and says what is wrong
/// with it. A wrong list of free pages harms no read, but the next commit would write over records.
/// A wrong key in a branch page harms no walk, but misleads a search.
std::optional<std::string> audit_pages(const Tree& snapshot);

} // namespace feedlog
