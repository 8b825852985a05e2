#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace feedlog {

/// Why a call failed. Except for `outcome_unknown`, a failed append has appended nothing.
enum class ErrorCode {
    invalid_argument,   ///< A name, id, time, setting or option is malformed.
    invalid_event,      ///< The input is not a valid event.
    too_large,          ///< The input is past a limit.
    not_found,          ///< The file or the feed does not exist.
    conflict,           ///< The request contradicts what the log holds.
    read_only,          ///< The log was opened for reading, or the file cannot be written.
    busy,               ///< Someone else has the file open in a way that rules this out.
    no_space,           ///< The disk is full, or the file has reached its cap.
    unsupported_format, ///< The file is not a log, or is from a newer release.
    damaged,            ///< A checksum or an invariant of the file does not hold.
    io,                 ///< The operating system refused.
    cancelled,          ///< A stop token ended the work.
    outcome_unknown,    ///< A commit's last step or its response failed. Read to find out.
    unavailable,        ///< A server cannot be reached, or asks for a retry.
    denied,             ///< A server refused the credentials, or its certificate was refused.
    bad_response,       ///< A server's response is malformed.
    buffer_full,        ///< A publisher has no room for the event.
    closed,             ///< A publisher was shut down.
    sequence_conflict,  ///< A producer has used its sequence for other events, or is past it.
    gap,                ///< A reader with no `on_gap` has missed events.
    rewound,            ///< A restore has discarded events that such a reader had passed.
};

/// The code's name as spelled above. Names never change.
std::string_view to_string(ErrorCode code);

/// The one exception type of the library. `what()` names the cause, for a person to read.
class Error : public std::runtime_error {
public:
    Error(ErrorCode code, const std::string& message, std::optional<std::size_t> index = {},
          std::optional<std::chrono::milliseconds> retry_after = {})
        : std::runtime_error{message}, code_{code}, index_{index}, retry_after_{retry_after} {}

    ErrorCode code() const noexcept { return code_; }

    /// Which event of the input is at fault, counted from 0, if one is.
    std::optional<std::size_t> index() const noexcept { return index_; }

    /// The delay that a server asked for before the next attempt, if any.
    std::optional<std::chrono::milliseconds> retry_after() const noexcept { return retry_after_; }

private:
    ErrorCode code_;
    std::optional<std::size_t> index_;
    std::optional<std::chrono::milliseconds> retry_after_;
};

} // namespace feedlog
