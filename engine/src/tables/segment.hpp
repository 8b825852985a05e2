#pragma once

// Segments: the records that hold a feed's events.
//
// A segment is one value, with a header, a run of events as they go on the wire, and three columns:
// where each event ends, its checksum, and its subject's hash. A plain read checks one checksum and
// copies the run. A read by subject checks only the hashes and the events that they pick. In a
// compressed segment the run and the ends are one zstd frame, and only the hashes stay as they are.
//
// `Segment` is a view into a transaction's record, and lasts until that transaction ends or writes.
// The views that it hands out last no longer than it does, since it may own their bytes.

#include "storage/txn.hpp"
#include "tables/subjects.hpp"

#include <feedlog/id.hpp>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// The most bytes in a segment of several events: 64 KiB less LMDB's page header.
inline constexpr std::size_t max_segment_bytes = 65536 - 16;
inline constexpr std::size_t page_segment_bytes = 4096 - 16;

/// The same for a compressed segment, before compression. More would compress better, and make
/// each read of one event slower.
inline constexpr std::size_t max_compressed_segment_bytes = 128 << 10;

/// Every stored event starts with this, and its id follows.
inline constexpr std::string_view event_opening = R"({"id":")";

std::optional<Id> id_of_event(std::string_view json);

/// What is known of a segment without reading its events. It has a checksum of its own, so that
/// counting and trimming touch one page a segment.
///
/// A segment holds all of a feed's events in the range `(after, through]`. The ranges of a feed
/// leave no holes, which is how a reader notices a segment that has gone missing.
struct SegmentHead {
    Id after;
    Id through; ///< From the key.
    Id first;   ///< The ids of its oldest and its newest event.
    Id last;
    std::uint32_t count = 0;
    std::uint32_t bytes = 0; ///< Of the events' JSON.

    // These two follow from the record.
    bool is_compressed = false;
    std::uint32_t saved_bytes = 0; ///< How much less than `bytes` a compressed segment takes.

    static void fields(auto& self, auto& visit) {
        visit(self.after, self.first, self.last, self.count, self.bytes);
    }

    /// Whether it stands for events that were lost to damage.
    bool is_lost() const { return count == 0 && last == through; }

    /// Nothing if the head is damaged.
    static std::optional<SegmentHead> decode(Record record);
};

/// A view of a segment's events, or of some of them. Their checksums hold.
class Segment {
public:
    /// Nothing if the segment is damaged.
    static std::optional<Segment> decode(Record record);

    /// The same, but it may leave out events whose subjects are not among these.
    static std::optional<Segment> decode(Record record, const SegmentHead& head,
                                         const SubjectSet& subjects);

    /// The hashes of all its subjects, read without its events if it stores them.
    static std::optional<std::vector<SubjectHash>> subject_hashes(Record record,
                                                                  const SegmentHead& head);

    const SegmentHead& head() const { return head_; }
    std::size_t size() const { return picked_ ? picked_->size() : head_.count; }

    /// About how many bytes were read to make this view.
    std::size_t checked_bytes() const { return checked_bytes_; }

    /// A segment of format 1 has only the column of ends.
    bool has_hashes() const { return hashes_.size() == head_.count * sizeof(SubjectHash); }

    /// Keeps the events of a compressed segment in memory. It is null for any other.
    const std::shared_ptr<const char[]>& buffer() const { return buffer_; }

    /// Where an event starts among all events of the segment, each of which has a comma behind it.
    /// The head's `count` gives the end of the last comma.
    std::size_t offset(std::size_t place) const;

    std::string_view with_comma(std::size_t index) const;
    std::string_view json(std::size_t index) const;
    Id id(std::size_t index) const;
    SubjectHash subject_hash(std::size_t index) const;

    /// The index of the first event above `position`, or `size()`.
    std::size_t first_after(Id position) const;

private:
    friend class SegmentBuilder;

    Segment() = default;
    Segment(Record record, const SegmentHead& head);

    bool hashes_are_sound(std::string_view key) const;
    bool decompress(Record record);
    std::size_t place_of(std::size_t index) const { return picked_ ? (*picked_)[index] : index; }

    SegmentHead head_;
    std::string_view events_;
    std::string_view ends_;
    std::string_view checksums_;
    std::string_view hashes_;
    std::optional<std::vector<std::uint32_t>> picked_; ///< The places of the events that it shows.
    std::size_t checked_bytes_ = 0;
    std::shared_ptr<const char[]> buffer_;
};

/// Whether a feed's last segment should take the next event too, so that small commits do not leave
/// small segments. Each commit then rewrites it, so it closes once it fills a few pages well.
bool should_extend(std::size_t segment_bytes, std::size_t event_bytes);

/// Collects the events of one segment.
class SegmentBuilder {
public:
    explicit SegmentBuilder(Id after) { head_.after = after; }

    /// Starts with the range and the events of `segment`, which is whole, has hashes and is not
    /// compressed.
    explicit SegmentBuilder(const Segment& segment);

    /// Sets how the next segments are stored. With `paged`, each takes about one page.
    void set_form(bool compressed, bool paged = false);
    bool compresses() const { return compresses_; }

    /// The sum of `SegmentHead::saved_bytes` over all that it has stored.
    std::uint64_t saved_bytes() const { return saved_bytes_; }

    bool empty() const { return ends_.empty(); }

    /// Stores the segment, as reaching its last event, if one more of this size would overfill it.
    /// Returns whether it did.
    bool spill_unless_room_for(std::size_t event_bytes, Txn& transaction,
                               std::uint64_t feed_number);

    /// Adds the event whose JSON is `parts`, joined.
    void add(Id id, std::initializer_list<std::string_view> parts, SubjectHash subject);

    /// Adds an event of another segment.
    void add(const Segment& from, std::size_t index) {
        add(from.id(index), {from.json(index)}, from.subject_hash(index));
    }

    /// The events so far, until the next change.
    Segment view() const;

    /// Stores the segment as reaching `through`, and starts the next one there.
    void store(Txn& transaction, std::uint64_t feed_number, Id through);

    /// Stores the segment, which is empty, as standing for events that were lost.
    void store_as_lost(Txn& transaction, std::uint64_t feed_number, Id through);

private:
    std::size_t stored_bytes() const;

    std::size_t max_bytes_ = max_segment_bytes;
    bool compresses_ = false;
    std::uint64_t saved_bytes_ = 0;
    SegmentHead head_;
    std::string events_;
    std::uint32_t inherited_bytes_ = 0; ///< Of the events, those from the segment it started with.
    std::vector<std::uint32_t> ends_;
    std::vector<std::uint32_t> checksums_;
    std::vector<SubjectHash> hashes_;
};

} // namespace feedlog
