#pragma once

namespace feedlog::bench {

void register_crowds();

} // namespace feedlog::bench
