#pragma once

#include <feedlog/error.hpp>

#include <cstddef>
#include <optional>
#include <string>

namespace feedlog {

/// What is wrong with an event, before it is known which event of the input that is.
class InvalidInput : public Error {
public:
    explicit InvalidInput(const std::string& cause, const char* place = nullptr,
                          ErrorCode code = ErrorCode::invalid_event)
        : Error{code, cause}, place_{place} {}

    /// The byte of the input at fault, or null if the event as a whole is.
    const char* place() const noexcept { return place_; }

    /// The same refusal with `context` before its cause.
    InvalidInput within(const std::string& context) const {
        return InvalidInput{context + ": " + what(), place_, code()};
    }

    /// The error for the caller.
    Error of_event(std::size_t index, std::optional<std::size_t> line = {}) const {
        const std::string where = line ? ", line " + std::to_string(*line) : "";
        return {code(), "event at index " + std::to_string(index) + where + ": " + what(), index};
    }

private:
    const char* place_;
};

} // namespace feedlog
