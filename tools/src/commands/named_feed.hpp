#pragma once

#include <feedlog/log.hpp>

#include <optional>
#include <string>

namespace feedlog::tools {

/// The feed that a reading command means: the one named, or else the only one of the log.
Feed named_feed(const Log& log, const std::optional<std::string>& name);

} // namespace feedlog::tools
