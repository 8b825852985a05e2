#pragma once

#include "message/request.hpp"

#include <feedlog/http/server.hpp>

namespace feedlog::http {

/// Throws if a web page of another site may have made the request. Such a page shows itself in
/// `Origin`, or, if it has pointed its own name at this machine, in `Host`.
void check_access(const Request& request, const ServerOptions& options);

} // namespace feedlog::http
