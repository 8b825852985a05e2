#pragma once

namespace feedlog::bench {

void register_space();

} // namespace feedlog::bench
