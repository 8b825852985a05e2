#pragma once

namespace feedlog::bench {

void register_commands();

} // namespace feedlog::bench
