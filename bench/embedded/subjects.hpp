#pragma once

namespace feedlog::bench {

void register_subjects();

} // namespace feedlog::bench
