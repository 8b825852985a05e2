#include "client/client_response.hpp"

#include <feedlog/text.hpp>
#include <feedlog/units.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <iomanip>
#include <sstream>

namespace feedlog::http {
namespace {

constexpr std::size_t max_detail_bytes = 500;

/// The error codes in a problem response that the client throws unchanged.
constexpr std::array shared_codes{ErrorCode::invalid_argument, ErrorCode::invalid_event,
                                  ErrorCode::too_large,        ErrorCode::not_found,
                                  ErrorCode::conflict,         ErrorCode::read_only,
                                  ErrorCode::no_space,         ErrorCode::unsupported_format,
                                  ErrorCode::damaged,          ErrorCode::io,
                                  ErrorCode::outcome_unknown,  ErrorCode::sequence_conflict};

/// The members of an RFC 9457 problem that the client uses. They are empty for any other body.
struct Problem {
    explicit Problem(std::string_view body) {
        boost::system::error_code error;
        json::value document = json::parse(body, error);
        if (json::object* const members = document.if_object()) {
            code = text_of((*members)["code"]);
            detail = text_of((*members)["detail"]);
            const auto number = (*members)["index"].to_number<std::size_t>(error);
            index = error ? std::nullopt : std::optional{number};
        }
    }

    static std::string text_of(const json::value& value) {
        return value.is_string() ? string_of(value) : "";
    }

    std::string code;
    std::string detail;
    std::optional<std::size_t> index;
};

ErrorCode code_of(const ClientResponse& response, const Problem& problem) {
    for (const ErrorCode code : shared_codes) {
        if (problem.code == to_string(code)) {
            return code;
        }
    }
    if (response.is_retryable()) {
        // After a gateway timeout or a server failure, a write may still have taken effect.
        const bool unsure = response.is_write && response.status >= 500 && response.status != 503;
        return unsure ? ErrorCode::outcome_unknown : ErrorCode::unavailable;
    }
    switch (response.status) {
    case 400:
    case 414:
    case 415:
    case 422:
    case 431:
        return ErrorCode::invalid_argument;
    case 401:
    case 403:
        return ErrorCode::denied;
    case 404:
    case 410:
        return ErrorCode::not_found;
    case 409:
    case 412:
        return ErrorCode::conflict;
    case 413:
        return ErrorCode::too_large;
    default:
        return ErrorCode::bad_response;
    }
}

std::string cause_of(const ClientResponse& response, const Problem& problem) {
    if (const auto location = response.header("location"); location && response.status / 100 == 3) {
        // Omit the query, which may repeat a secret from the request's URL.
        return ": it redirects to " + quote(location->substr(0, location->find('?'))) +
               ", and redirects are not followed";
    }
    if (!problem.detail.empty()) {
        return ": " + printable(problem.detail, max_detail_bytes);
    }
    return response.body.empty() ? "" : ": " + quote(response.body);
}

/// `Retry-After` is a number of seconds, or a date.
std::optional<Duration> parse_retry_after(std::string_view text) {
    std::uint32_t seconds = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
    if (error == std::errc{} && end == text.data() + text.size()) {
        return std::chrono::seconds{seconds};
    }
    std::tm date{};
    std::istringstream input{std::string{text}};
    input.imbue(std::locale::classic());
    if (!(input >> std::get_time(&date, "%a, %d %b %Y %H:%M:%S GMT"))) {
        return std::nullopt;
    }
    return std::max(Time{std::chrono::seconds{::timegm(&date)}} - system_time(), Duration{});
}

} // namespace

std::optional<std::string_view> ClientResponse::header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::nullopt : std::optional<std::string_view>{found->second};
}

bool ClientResponse::is_absent() const {
    return status == 404 && Problem{body}.code == to_string(ErrorCode::not_found);
}

bool ClientResponse::is_retryable() const {
    return status == 408 || status == 429 || status >= 500;
}

Error ClientResponse::failure() const {
    const Problem problem{body};
    const auto retry_after = header("retry-after");
    return {code_of(*this, problem),
            fmt::format("{} answered {}{}", url, status, cause_of(*this, problem)), problem.index,
            retry_after ? parse_retry_after(*retry_after) : std::nullopt};
}

const ClientResponse& ClientResponse::expect_ok() const {
    if (!ok()) {
        throw failure();
    }
    return *this;
}

Error ClientResponse::protocol_error(const std::string& cause) const {
    return {is_write && ok() ? ErrorCode::outcome_unknown : ErrorCode::bad_response,
            fmt::format("{} answered {}, but {}", url, status, cause)};
}

} // namespace feedlog::http
