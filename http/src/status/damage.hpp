#pragma once

#include "service/call.hpp"

namespace feedlog::http {

/// `Log::damage`, as far as the caller may see it. If even that cannot be read, it says why.
std::vector<Damage> visible_damage(const Call& call);

Outcome get_damage(Call& call);

} // namespace feedlog::http
