#pragma once

#include <feedlog/error.hpp>

#include <cstddef>
#include <optional>
#include <string>

namespace feedlog {

/// A validation error, thrown where the event's index in the input is not yet known.
class InvalidInput : public Error {
public:
    explicit InvalidInput(const std::string& cause, const char* place = nullptr,
                          ErrorCode code = ErrorCode::invalid_event)
        : Error{code, cause}, place_{place} {}

    /// The byte of the input at fault, or null if the event as a whole is.
    const char* place() const noexcept { return place_; }

    /// The same error with `context` before its message.
    InvalidInput within(const std::string& context) const {
        return InvalidInput{context + ": " + what(), place_, code()};
    }

    /// The public error, which names the event's index and line.
    Error of_event(std::size_t index, std::optional<std::size_t> line = {}) const {
        const std::string where = line ? ", line " + std::to_string(*line) : "";
        return {code(), "event at index " + std::to_string(index) + where + ": " + what(), index};
    }

private:
    const char* place_;
};

} // namespace feedlog
