#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome list_feeds(Call& call);
Outcome get_info(Call& call);
Outcome get_settings(Call& call);
Outcome put_settings(Call& call);
Outcome patch_settings(Call& call);
Outcome check_health(Call& call);

} // namespace feedlog::http
