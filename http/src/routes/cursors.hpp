#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome list_cursors(Call& call);
Outcome get_cursor(Call& call);
Outcome put_cursor(Call& call);
Outcome delete_cursor(Call& call);

} // namespace feedlog::http
