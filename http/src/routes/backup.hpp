#pragma once

#include "routes/route.hpp"

namespace feedlog::http {

Outcome get_backup(Call& call);

} // namespace feedlog::http
