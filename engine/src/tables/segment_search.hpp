#pragma once

#include "tables/index_records.hpp"
#include "tables/segment_ref.hpp"

namespace feedlog {

/// Passes over the segments of a feed that have none of some subjects, by the feed's index. It
/// never passes over lost events. If the index is damaged or behind, it just passes over less.
/// It lasts until the transaction ends or writes.
class SegmentSearch {
public:
    SegmentSearch(const Txn& transaction, const TipMarker& marker, const SubjectSet& subjects);

    /// A position at or above this one, with no event of the subjects in between.
    Id skip(Id position);

    /// The same, at or below it.
    Id skip_back(Id position);

    bool met_damage() const { return met_damage_; }

private:
    enum class Way { forward, backward };

    /// The stretches `[low, high)`, and those of them that may have one of the subjects.
    struct Window {
        std::uint32_t low = 0;
        std::uint32_t high = 0;
        std::vector<std::uint32_t> hits{};
    };

    Id skip(Id position, Way way);
    Id next_hit(Id position);
    Id previous_hit(Id position);
    Id start_of(std::uint32_t stretch);
    std::uint32_t stretch_after(Id position);
    void search(std::uint32_t low, std::uint32_t high, Way way);
    void search_run(const IndexRun& run, SubjectHash hash, Way way);

    const Txn& transaction_;
    const TipMarker& marker_;
    const SubjectSet& subjects_;
    bool uses_index_;
    bool met_damage_ = false;
    std::vector<IndexRun> runs_;
    Window window_;
    std::optional<std::uint32_t> stretch_; ///< The last one that was found.
    std::optional<std::uint32_t> bounds_first_;
    StretchBounds bounds_;
};

} // namespace feedlog
