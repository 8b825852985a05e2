#include "tables/subjects.hpp"

#include "base/json_lookup.hpp"
#include "storage/record.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace feedlog {

namespace {

std::vector<SubjectHash> hashes_of(std::span<const std::string> subjects) {
    std::vector<SubjectHash> hashes;
    hashes.reserve(subjects.size());
    for (const std::string& subject : subjects) {
        hashes.push_back(subject_hash(digest_of(subject)));
    }
    return hashes;
}

} // namespace

std::optional<std::string> subject_of(std::string_view event_json) {
    const auto value = find_member(event_json, "subject");
    return value ? std::optional{value->to_text()} : std::nullopt;
}

SubjectHash hash_of_json_subject(std::string_view json_string) {
    if (json_string.empty()) {
        return no_subject;
    }
    if (json_string.find('\\') == std::string_view::npos) {
        return subject_hash(digest_of(json_string.substr(1, json_string.size() - 2)));
    }
    return subject_hash(digest_of(JsonScanner{json_string}.value().to_text()));
}

SubjectSet::SubjectSet(std::span<const std::string> subjects) : SubjectSet{hashes_of(subjects)} {}

SubjectSet::SubjectSet(std::vector<SubjectHash> hashes) : hashes_{std::move(hashes)} {
    if (hashes_.size() > 1) {
        // At most one bit in 64 is set.
        bits_.resize(std::max<std::size_t>(std::bit_ceil(hashes_.size()), 64));
        for (const SubjectHash hash : hashes_) {
            const std::size_t bit = hash & (bits_.size() * 64 - 1);
            bits_[bit / 64] |= std::uint64_t{1} << (bit % 64);
        }
    }
}

std::vector<std::uint32_t> SubjectSet::places_in(std::string_view column) const {
    std::vector<std::uint32_t> places;
    // The compiler tests a whole block at once for a single hash, and most blocks have none.
    std::array<SubjectHash, 16> block{};
    for (std::size_t at = 0; at < column.size(); at += sizeof block) {
        const std::size_t bytes = std::min(sizeof block, column.size() - at);
        if (bytes == sizeof block) {
            std::memcpy(block.data(), &column[at], sizeof block);
        } else {
            std::memcpy(block.data(), &column[at], bytes);
        }
        std::uint32_t found = bits_.empty() ? 0 : 1;
        for (const SubjectHash hash : block) {
            found |= hash == hashes_.front() ? 1U : 0U;
        }
        for (std::size_t index = 0; found != 0 && index < bytes / sizeof(SubjectHash); ++index) {
            if (may_contain(block[index])) {
                places.push_back(static_cast<std::uint32_t>(at / sizeof(SubjectHash) + index));
            }
        }
    }
    return places;
}

} // namespace feedlog
