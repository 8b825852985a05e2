#include <feedlog/error.hpp>

namespace feedlog {

std::string_view to_string(ErrorCode code) {
    switch (code) {
    case ErrorCode::invalid_argument:
        return "invalid_argument";
    case ErrorCode::invalid_event:
        return "invalid_event";
    case ErrorCode::too_large:
        return "too_large";
    case ErrorCode::not_found:
        return "not_found";
    case ErrorCode::conflict:
        return "conflict";
    case ErrorCode::read_only:
        return "read_only";
    case ErrorCode::busy:
        return "busy";
    case ErrorCode::no_space:
        return "no_space";
    case ErrorCode::unsupported_format:
        return "unsupported_format";
    case ErrorCode::damaged:
        return "damaged";
    case ErrorCode::io:
        return "io";
    case ErrorCode::buffer_full:
        return "buffer_full";
    case ErrorCode::closed:
        return "closed";
    case ErrorCode::cancelled:
        return "cancelled";
    case ErrorCode::outcome_unknown:
        return "outcome_unknown";
    case ErrorCode::unavailable:
        return "unavailable";
    case ErrorCode::denied:
        return "denied";
    case ErrorCode::bad_response:
        return "bad_response";
    }
    return "unknown";
}

} // namespace feedlog
