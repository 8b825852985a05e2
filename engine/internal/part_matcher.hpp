#pragma once

#include <functional>
#include <string_view>

namespace feedlog {

/// A test of whether a name has this text as a part, in any letter case of any script. Throws
/// `invalid_argument` unless the text is UTF-8 of up to 1,000 bytes.
std::function<bool(std::string_view)> part_matcher(std::string_view part);

} // namespace feedlog
