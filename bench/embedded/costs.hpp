#pragma once

namespace feedlog::bench {

/// The rows that compare feedlog with itself: what size, upkeep and duplicate detection cost.
void register_costs();

} // namespace feedlog::bench
