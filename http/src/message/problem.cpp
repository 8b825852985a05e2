#include "message/problem.hpp"

#include "message/json.hpp"

#include <feedlog/text.hpp>

namespace feedlog::http {
namespace {

int status_of(ErrorCode code) {
    switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::invalid_event:
        return 400;
    case ErrorCode::read_only:
        return 403;
    case ErrorCode::not_found:
        return 404;
    case ErrorCode::conflict:
    case ErrorCode::sequence_conflict:
        return 409;
    case ErrorCode::too_large:
        return 413;
    case ErrorCode::busy:
    case ErrorCode::cancelled:
        return 503;
    case ErrorCode::no_space:
        return 507;
    default:
        return 500;
    }
}

} // namespace

Error no_feed(std::string_view name) {
    return Error{ErrorCode::not_found, "the feed " + quote(name) + " does not exist"};
}

Response problem(int status, std::string_view code, std::string_view detail) {
    return problem(status, code, detail, {});
}

Response problem(int status, std::string_view code, std::string_view detail,
                 const json::object& extensions) {
    Response response{.status = status,
                      .content_type = "application/problem+json",
                      .cause = printable(detail),
                      .problem_code = std::string{code}};
    json::object body{{"status", status},
                      {"title", reason_phrase(status)},
                      {"detail", response.cause},
                      {"code", code}};
    body.insert(extensions.begin(), extensions.end());
    response.content = json::serialize(body);
    // Offer only Bearer. With Basic, a browser would prompt for a password and then attach it to
    // later requests by itself.
    if (status == 401) {
        response.headers.emplace_back("WWW-Authenticate",
                                      code == "invalid_token"
                                          ? R"(Bearer realm="feedlog", error="invalid_token")"
                                          : R"(Bearer realm="feedlog")");
    }
    if (status == 503) {
        response.headers.emplace_back("Retry-After", "1");
    }
    return response;
}

bool should_report(const Response& response) {
    return response.status >= 500 && response.problem_code != "tokens_unreadable";
}

Response stopping_problem() {
    return problem(503, "stopping", "the server is stopping");
}

Response problem(const std::exception_ptr& failure) {
    try {
        std::rethrow_exception(failure);
    } catch (const HttpError& error) {
        return problem(error.status(), error.code(), error.what());
    } catch (const Error& error) {
        return problem(status_of(error.code()), to_string(error.code()), error.what(),
                       error.index() ? json::object{{"index", *error.index()}} : json::object{});
    } catch (const std::exception& error) {
        return problem(500, "internal", error.what());
    }
}

} // namespace feedlog::http
