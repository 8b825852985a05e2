#pragma once

#include <functional>

namespace feedlog::tools {

/// Prepares the process, runs `work`, reports its failure and returns the exit code.
int run_program(const std::function<void()>& work);

} // namespace feedlog::tools
