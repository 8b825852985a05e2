#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome get_backup(Call& call);

} // namespace feedlog::http
