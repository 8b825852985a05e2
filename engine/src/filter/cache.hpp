#pragma once

#include <feedlog/filter.hpp>

#include <string>

namespace feedlog {

/// As `Filter::parse`. A regex can take milliseconds to compile, and each claim and each trim needs
/// its group's, so the process keeps up to 1,024 of them.
Filter compiled_filter(const std::string& json);

} // namespace feedlog
