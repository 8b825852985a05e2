#pragma once

namespace feedlog::bench {

void register_cliffs();

} // namespace feedlog::bench
