#pragma once

namespace feedlog::bench {

void register_progress();

} // namespace feedlog::bench
