#pragma once

// The route table, and the dispatch of a request: check its origin, find its route, authorise it,
// and call the handler. The table is immutable, and any event loop may dispatch.

#include "access/access_rule.hpp"
#include "service/call.hpp"

#include <string_view>
#include <vector>

namespace feedlog::http {

using Names = std::vector<std::string_view>;

struct Route {
    std::string_view method; ///< `GET` serves `HEAD` too. Any other method is a write.
    Names path;              ///< A segment in braces matches any value.
    AccessRule rule;
    Outcome (*handle)(Call&);
    Names parameters{}; ///< The query parameters that a write accepts.
    Names conditions{}; ///< The conditional headers that it obeys.
};

/// Every route of the server.
const std::vector<Route>& routes();

/// Checks a request whose body has not arrived yet, and returns the error response if it would be
/// rejected. This keeps unauthorised clients from using up body memory.
std::optional<Response> reject_early(const Service& service, const Request& head);

/// Checks access and runs the request's route. A failure comes back as a problem response.
Outcome dispatch(const Service& service, Request request);

} // namespace feedlog::http
