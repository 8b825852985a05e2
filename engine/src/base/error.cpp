#include <feedlog/error.hpp>

#include <array>

namespace feedlog {

std::string_view to_string(ErrorCode code) {
    // In the order of `ErrorCode`.
    static constexpr auto names = std::to_array<std::string_view>({"invalid_argument",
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
                                                                   "cancelled",
                                                                   "outcome_unknown",
                                                                   "unavailable",
                                                                   "denied",
                                                                   "bad_response",
                                                                   "buffer_full",
                                                                   "closed",
                                                                   "sequence_conflict",
                                                                   "gap",
                                                                   "rewound"});
    static_assert(names.size() == static_cast<std::size_t>(ErrorCode::rewound) + 1);
    const auto index = static_cast<std::size_t>(code);
    return index < names.size() ? names[index] : "unknown";
}

} // namespace feedlog
