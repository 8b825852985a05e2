#include "access/token_json.hpp"
#include "message/problem.hpp"
#include "routes/handlers.hpp"
#include "service/pagination.hpp"

#include <feedlog/http/tokens.hpp>

namespace feedlog::http {

Outcome list_tokens(Call& call) {
    return defer(Pool::compute, call, [](const Call& list) {
        return list_response("tokens", list.service.access.tokens());
    });
}

Outcome create_token(Call& call) {
    // Anyone who can reach an open server could otherwise take it over and lock the others out.
    if (call.authorization.is_unrestricted()) {
        throw HttpError{403, "first_token",
                        "the first token cannot be made over HTTP; run `feedlog token create` on "
                        "the log's file"};
    }
    return defer(Pool::commit, call, [](const Call& create) {
        const Token token = parse_token(create.request.json_body());
        return Response{.status = 201, .content = to_json(issue_token(create.service.log, token))};
    });
}

Outcome revoke_token(Call& call) {
    return defer(Pool::commit, call, [](const Call& revoke) {
        // What was given for the id may be a secret, so it is not repeated.
        if (!revoke.service.log.tokens().revoke(revoke.arguments.at(0))) {
            throw Error{ErrorCode::not_found, "the log has no token with this id"};
        }
        return Response{.status = 204, .content_type = ""};
    });
}

} // namespace feedlog::http
