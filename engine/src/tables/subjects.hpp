#pragma once

// Subjects as hashes. A hash only narrows a search, and the event decides.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

using SubjectHash = std::uint32_t;

// No subject has one of these two hashes.
inline constexpr SubjectHash no_subject = 0;
inline constexpr SubjectHash unknown_subjects = 1; ///< Of events that are lost or damaged.

std::optional<std::string> subject_of(std::string_view event_json);

/// `digest` is `digest_of` the subject.
constexpr SubjectHash subject_hash(std::uint64_t digest) {
    const auto low = static_cast<SubjectHash>(digest);
    return low > unknown_subjects ? low : unknown_subjects + 1;
}

/// The hash of a subject that is given as a JSON string, or of none if that is empty.
SubjectHash hash_of_json_subject(std::string_view json_string);

/// The subjects that a search is for. An empty set stands for all events.
class SubjectSet {
public:
    SubjectSet() = default;
    explicit SubjectSet(std::vector<SubjectHash> hashes);
    explicit SubjectSet(std::span<const std::string> subjects);

    bool empty() const { return hashes_.empty(); }
    const std::vector<SubjectHash>& hashes() const { return hashes_; }

    /// It is true for a few other hashes too.
    bool may_contain(SubjectHash hash) const {
        if (bits_.empty()) {
            return hash == hashes_.front();
        }
        const std::size_t bit = hash & (bits_.size() * 64 - 1);
        return (bits_[bit / 64] >> (bit % 64) & 1U) != 0;
    }

    /// The places in a column of hashes for which `may_contain` is true.
    std::vector<std::uint32_t> places_in(std::string_view column) const;

private:
    std::vector<SubjectHash> hashes_;
    std::vector<std::uint64_t> bits_; ///< One for each hash's low bits, unless there is one hash.
};

} // namespace feedlog
