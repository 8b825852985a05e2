#pragma once

// The C API, a thin layer over the C++ one. Each function runs its body in `guarded`, which turns
// exceptions into codes, so that none reaches C. Handles are numbers in a process-wide table
// (handles.hpp), whose mutex is held only for a look-up. Each result is one block that the caller
// frees (results.hpp). A reader runs one of the engine's loops on a thread (handoff.hpp).

#include <feedlog/units.hpp>

#include <feedlog.h>
#include <pthread.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace feedlog::c {

/// A failure that only the C API has a code for.
class CallError : public std::runtime_error {
public:
    CallError(int code, const std::string& message) : std::runtime_error{message}, code_{code} {}
    int code() const noexcept { return code_; }

private:
    int code_;
};

/// Turns the current exception into a code and a message.
int report_failure(char** message) noexcept;

/// Sets each result to null, so that a caller may free it whatever happens.
template <class... Result>
void clear(Result*... results) noexcept {
    ((results != nullptr ? void(*results = Result{}) : void()), ...);
}

/// Runs the body of a C function.
int guarded(char** message, const auto& body) noexcept {
    clear(message);
    // A cancelled thread would unwind through a commit, and then into C.
    int cancel_state = 0;
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int code = FEEDLOG_OK;
    try {
        body();
    } catch (...) {
        code = report_failure(message);
    }
    ::pthread_setcancelstate(cancel_state, nullptr);
    return code;
}

template <class Argument>
Argument* required(Argument* argument, std::string_view name) {
    if (argument == nullptr) {
        throw CallError{FEEDLOG_MISUSE, "the argument `" + std::string{name} + "` is NULL"};
    }
    return argument;
}

inline std::size_t checked_limit(std::size_t limit) {
    if (limit == 0) {
        throw CallError{FEEDLOG_INVALID_ARGUMENT, "the limit must be above 0"};
    }
    return limit;
}

inline Duration checked_wait(std::int64_t wait_ms) {
    if (wait_ms < 0) {
        throw CallError{FEEDLOG_INVALID_ARGUMENT,
                        "the wait is below 0: INT64_MAX waits without end"};
    }
    return Duration{wait_ms};
}

/// The argument `name`, whose length is the argument `size`.
inline std::string_view sized_text(const char* text, std::size_t size, const std::string& name) {
    required(text, name);
    if (size == 0 || size > PTRDIFF_MAX) {
        throw CallError{FEEDLOG_INVALID_ARGUMENT, "`size` must be the length of `" + name +
                                                      "` in bytes: for no event, give []"};
    }
    return {text, size};
}

inline std::string_view or_empty(const char* text) {
    return text == nullptr ? "" : text;
}

} // namespace feedlog::c
