#pragma once

#include "access/access_rule.hpp"
#include "service/call.hpp"

#include <string_view>
#include <vector>

namespace feedlog::http {

using Names = std::vector<std::string_view>;

struct Route {
    std::string_view method; ///< A `GET` route serves `HEAD` too. Any other makes a change.
    Names path;              ///< A segment in braces stands for any.
    AccessRule rule;
    Outcome (*handle)(Call&);
    Names parameters{}; ///< Those that a change takes.
    Names conditions{}; ///< The conditional headers that it obeys.
};

/// Every route of the server.
const std::vector<Route>& routes();

/// The refusal, if there is one, of a request whose body is yet to come. Nobody who would be turned
/// away gets to send a body, and so to take the memory that others need.
std::optional<Response> reject_early(const Service& service, const Request& head);

/// Checks access and runs the request's route. A failure comes back as a problem response.
Outcome dispatch(const Service& service, Request request);

} // namespace feedlog::http
