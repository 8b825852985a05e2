#pragma once

// NATS subjects: tokens with dots between them. In a filter, `*` stands for any one token and a
// final `>` for one or more.

#include <optional>
#include <string>
#include <string_view>

namespace feedlog::bridge::nats {

bool matches(std::string_view filter, std::string_view subject);

/// Whether every subject that matches `narrow` also matches `wide`.
bool covers(std::string_view wide, std::string_view narrow);

/// Where a stream stores messages that it has renamed.
struct Renamed {
    std::string filter;
    bool is_exact = false; ///< False if the transform renames other subjects to these too.
};

/// A stream's `subject_transform`, which renames the subjects that match `source`.
struct Transform {
    std::string source;
    std::string destination;

    /// What becomes of the subjects in `filter`, or nothing if none of them is renamed.
    std::optional<Renamed> apply(std::string_view filter) const;

    bool operator==(const Transform&) const = default;
};

} // namespace feedlog::bridge::nats
