#include "guard.hpp"

#include <feedlog/error.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace feedlog::c {
namespace {

/// By number. A code that the engine has too bears the same name there.
constexpr auto code_names = std::to_array<const char*>({"ok",
                                                        "condition_failed",
                                                        "cancelled",
                                                        "misuse",
                                                        "invalid_argument",
                                                        "invalid_event",
                                                        "too_large",
                                                        "not_found",
                                                        "conflict",
                                                        "read_only",
                                                        "busy",
                                                        "no_space",
                                                        "unsupported_format",
                                                        "damaged",
                                                        "io",
                                                        "outcome_unknown",
                                                        "no_memory",
                                                        "internal",
                                                        "sequence_conflict",
                                                        "end"});
static_assert(code_names.size() == FEEDLOG_END + 1);

int number_of(ErrorCode code) {
    const auto* const found = std::ranges::find(code_names, to_string(code));
    return found == code_names.end() ? FEEDLOG_INTERNAL
                                     : static_cast<int>(found - code_names.begin());
}

} // namespace

int report_failure(char** message) noexcept {
    const auto report = [&](int code, const char* text) {
        if (message != nullptr) {
            *message = ::strdup(text);
        }
        return code;
    };
    try {
        throw;
    } catch (const CallError& refusal) {
        return report(refusal.code(), refusal.what());
    } catch (const Error& error) {
        return report(number_of(error.code()), error.what());
    } catch (const std::bad_alloc&) {
        return report(FEEDLOG_NO_MEMORY, "out of memory");
    } catch (const std::exception& other) {
        return report(FEEDLOG_INTERNAL, other.what());
    } catch (...) {
        return report(FEEDLOG_INTERNAL, "an unknown exception");
    }
}

} // namespace feedlog::c

const char* feedlog_version() {
    return FEEDLOG_VERSION;
}

const char* feedlog_code_name(int code) {
    using feedlog::c::code_names;
    const auto index = static_cast<std::size_t>(code);
    return index < code_names.size() ? code_names[index] : "unknown";
}

void feedlog_free(void* block) {
    std::free(block);
}
