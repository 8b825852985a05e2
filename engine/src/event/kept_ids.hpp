#pragma once

#include <feedlog/drafts.hpp>
#include <feedlog/units.hpp>

namespace feedlog {

/// Throws `invalid_event` for a kept id that is too far ahead of `now`.
void check_not_ahead(const Drafts& drafts, Time now);
void check_not_ahead(Id id, Time now, std::optional<std::size_t> index = {});

} // namespace feedlog
