#include "tables/segment.hpp"

#include "base/invariant.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace feedlog {

namespace {

constexpr std::size_t index_entry_bytes = sizeof(std::uint32_t);

/// Starts a segment. It lets a scan of pages find one, and tell what it is without its key.
struct SegmentLabel {
    std::array<char, 6> magic{'f', 'e', 'e', 'd', 's', 'g'};
    std::uint16_t features = 0; ///< A bit for each optional section or encoding. There is none yet.
    std::uint64_t feed_number = 0;
    Id through{};

    /// The LMDB commit that first holds it. Of two copies, the later wins.
    std::uint64_t commit = 0;
};

/// A segment of format 1 has no label. It starts with a time, which is never as large as the magic.
std::size_t label_bytes(std::string_view value) {
    static constexpr SegmentLabel label;
    return value.starts_with({label.magic.data(), label.magic.size()}) ? sizeof label : 0;
}

constexpr std::size_t unlabelled_head_bytes =
    3 * sizeof(Id) + 2 * sizeof(std::uint32_t) + checksum_bytes;
constexpr std::size_t head_bytes = sizeof(SegmentLabel) + unlabelled_head_bytes;

/// An event's comma and its entry in the index.
constexpr std::size_t overhead_per_event = 1 + index_entry_bytes;

/// A checksum shows only that the bytes are as they were written, not that their writer was sound.
bool index_fits(const Segment& segment) {
    for (std::size_t index = 0; index < segment.size(); ++index) {
        if (segment.offset(index + 1) <= segment.offset(index) + event_opening.size()) {
            return false;
        }
    }
    return segment.offset(segment.size()) == segment.head().bytes + segment.size();
}

} // namespace

std::optional<SegmentHead> SegmentHead::decode(Record record) {
    const std::size_t events_at = label_bytes(record.value) + unlabelled_head_bytes;
    const auto bytes = unseal({record.key, record.value.substr(0, events_at)});
    FieldReader reader{bytes.value_or("")};
    SegmentLabel label;
    if (events_at == head_bytes) {
        reader(label);
    }
    SegmentHead head;
    fields(head, reader);
    head.through = keys::id_in(record.key);
    const std::size_t size =
        events_at + head.bytes + head.count * overhead_per_event + checksum_bytes;
    const bool is_sound = reader.fitted() && label.features == 0 && size == record.value.size();
    return is_sound ? std::optional{head} : std::nullopt;
}

std::optional<Segment> Segment::decode(Record record) {
    const auto head = SegmentHead::decode(record);
    if (!head || !unseal(record)) {
        return std::nullopt;
    }
    Segment segment;
    segment.head_ = *head;
    const auto body = record.value.substr(label_bytes(record.value) + unlabelled_head_bytes);
    segment.events_ = body.substr(0, std::size_t{head->bytes} + head->count);
    segment.index_ = body.substr(segment.events_.size(), head->count * index_entry_bytes);
    return index_fits(segment) ? std::optional{segment} : std::nullopt;
}

std::size_t Segment::offset(std::size_t index) const {
    std::uint32_t end_of_previous = 0;
    if (index > 0) {
        std::memcpy(&end_of_previous, index_.data() + (index - 1) * index_entry_bytes,
                    index_entry_bytes);
    }
    return end_of_previous;
}

std::string_view Segment::run(std::size_t first, std::size_t last) const {
    return events_.substr(offset(first), offset(last) - offset(first));
}

std::string_view Segment::json(std::size_t index) const {
    const auto with_comma = run(index, index + 1);
    return with_comma.substr(0, with_comma.size() - 1);
}

Id Segment::id(std::size_t index) const {
    const auto rest = json(index).substr(event_opening.size());
    if (const auto id = Id::try_parse(rest.substr(0, rest.find('"')))) {
        return *id;
    }
    throw Error{ErrorCode::damaged, "the file is damaged: an event after " +
                                        to_string(head_.after) + " does not start with its id"};
}

std::size_t Segment::first_after(Id position) const {
    std::size_t low = 0;
    std::size_t high = position <= head_.after ? 0 : size();
    while (low < high) {
        const std::size_t middle = low + (high - low) / 2;
        if (id(middle) <= position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool should_extend(std::size_t segment_bytes, std::size_t event_bytes) {
    constexpr std::size_t page_bytes = 4096;
    const std::size_t unused = (max_segment_bytes - segment_bytes) % page_bytes;
    const bool well_filled = segment_bytes >= 3 * page_bytes && unused <= segment_bytes / 16;
    return !well_filled && segment_bytes + event_bytes + overhead_per_event <= max_segment_bytes;
}

SegmentBuilder::SegmentBuilder(const Segment& segment) : head_{segment.head()} {
    constexpr std::size_t usual_growth_bytes = 1024;
    const std::string_view events = segment.run(0, segment.size());
    inherited_bytes_ = static_cast<std::uint32_t>(events.size());
    events_.reserve(events.size() + usual_growth_bytes);
    events_ = events;
    ends_.reserve(segment.size() + 1);
    for (std::size_t index = 1; index <= segment.size(); ++index) {
        ends_.push_back(static_cast<std::uint32_t>(segment.offset(index)));
    }
}

std::size_t SegmentBuilder::stored_bytes() const {
    return head_bytes + events_.size() + ends_.size() * index_entry_bytes + checksum_bytes;
}

bool SegmentBuilder::spill_unless_room_for(std::size_t event_bytes, Txn& transaction,
                                           std::uint64_t feed_number) {
    if (empty() || stored_bytes() + event_bytes + overhead_per_event <= max_bytes_) {
        return false;
    }
    store(transaction, feed_number, head_.last);
    return true;
}

void SegmentBuilder::store_as_lost(Txn& transaction, std::uint64_t feed_number, Id through) {
    head_.last = through;
    store(transaction, feed_number, through);
}

void SegmentBuilder::add(Id id, std::initializer_list<std::string_view> parts) {
    for (const auto part : parts) {
        events_ += part;
    }
    events_ += ',';
    ends_.push_back(static_cast<std::uint32_t>(events_.size()));
    FEEDLOG_ASSERT(id > head_.after && (ends_.size() == 1 || id > head_.last));
    head_.first = ends_.size() == 1 ? id : head_.first;
    head_.last = id;
}

void SegmentBuilder::store(Txn& transaction, std::uint64_t feed_number, Id through) {
    FEEDLOG_ASSERT(through > head_.after && through >= head_.last);
    head_.count = static_cast<std::uint32_t>(ends_.size());
    head_.bytes = static_cast<std::uint32_t>(events_.size() - ends_.size());
    FieldWriter head;
    head(SegmentLabel{.feed_number = feed_number,
                      .through = through,
                      .commit = transaction.tree().commit_number()});
    SegmentHead::fields(head_, head);

    const std::string key = keys::segment(feed_number, through);
    // The journal needs only the new events of a segment that has grown.
    const auto value = transaction.put(
        key, stored_bytes(),
        inherited_bytes_ == 0 ? SharedBytes{}
                              : SharedBytes{keys::segment(feed_number, head_.through), head_bytes,
                                            std::exchange(inherited_bytes_, 0)});
    head.bytes().copy(value.data(), head_bytes);
    seal(key, value.first(head_bytes));
    char* const index = std::copy_n(events_.data(), events_.size(), value.data() + head_bytes);
    std::copy_n(reinterpret_cast<const char*>(ends_.data()), ends_.size() * index_entry_bytes,
                index);
    seal(key, value);

    head_ = {};
    head_.after = through;
    events_.clear();
    ends_.clear();
}

} // namespace feedlog
