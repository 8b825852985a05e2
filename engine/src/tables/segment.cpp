#include "tables/segment.hpp"

#include "base/invariant.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace feedlog {

namespace {

constexpr std::size_t cell_bytes = sizeof(std::uint32_t);

/// The feature of having the columns of checksums and of hashes.
constexpr std::uint16_t all_columns = 1;

/// Starts a segment. It lets a scan of pages find one, and tell what it is without its key.
struct SegmentLabel {
    std::array<char, 6> magic{'f', 'e', 'e', 'd', 's', 'g'};
    std::uint16_t features = all_columns; ///< A bit for each optional section or encoding.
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

/// An event's comma and its cells.
constexpr std::size_t overhead_per_event = 1 + 3 * cell_bytes;

/// The size of all but the events' JSON. The hashes have a checksum of their own.
std::size_t overhead(bool is_labelled, std::size_t count) {
    return is_labelled ? head_bytes + count * overhead_per_event + 2 * checksum_bytes
                       : unlabelled_head_bytes + count * (1 + cell_bytes) + checksum_bytes;
}

std::uint32_t cell(std::string_view column, std::size_t place) {
    std::uint32_t value = 0;
    std::memcpy(&value, column.data() + place * cell_bytes, cell_bytes);
    return value;
}

std::vector<std::uint32_t> cells_of(std::string_view column) {
    std::vector<std::uint32_t> cells;
    cells.reserve(column.size() / cell_bytes + 1);
    cells.resize(column.size() / cell_bytes);
    column.copy(reinterpret_cast<char*>(cells.data()), column.size());
    return cells;
}

std::string_view column_of(const std::vector<std::uint32_t>& cells) {
    return {reinterpret_cast<const char*>(cells.data()), cells.size() * cell_bytes};
}

std::uint32_t event_checksum(std::string_view with_comma) {
    return static_cast<std::uint32_t>(digest_of(with_comma));
}

/// A checksum shows only that the bytes are as they were written, not that their writer was sound.
bool ends_fit(const Segment& segment) {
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
    const bool is_sound =
        reader.fitted() && label.features == all_columns &&
        head.bytes + overhead(events_at == head_bytes, head.count) == record.value.size();
    return is_sound ? std::optional{head} : std::nullopt;
}

Segment::Segment(Record record, const SegmentHead& head) : head_{head} {
    const std::size_t label = label_bytes(record.value);
    const std::size_t column_bytes = head.count * cell_bytes;
    const auto body = record.value.substr(label + unlabelled_head_bytes);
    events_ = body.substr(0, std::size_t{head.bytes} + head.count);
    ends_ = body.substr(events_.size(), column_bytes);
    if (label > 0) {
        checksums_ = body.substr(events_.size() + column_bytes, column_bytes);
        hashes_ = body.substr(events_.size() + 2 * column_bytes, column_bytes);
    }
}

std::optional<Segment> Segment::decode(Record record) {
    const auto head = SegmentHead::decode(record);
    if (!head || !unseal(record)) {
        return std::nullopt;
    }
    Segment segment{record, *head};
    segment.checked_bytes_ = record.value.size();
    return ends_fit(segment) ? std::optional{segment} : std::nullopt;
}

std::optional<Segment> Segment::decode(Record record, const SegmentHead& head,
                                       const SubjectSet& subjects) {
    Segment segment{record, head};
    if (subjects.empty() || segment.hashes_.empty()) {
        return decode(record);
    }
    if (!segment.hashes_are_sound(record.key)) {
        return std::nullopt;
    }
    // Finding a segment costs about as much as testing a kibibyte of events.
    segment.checked_bytes_ = 1024 + segment.hashes_.size();
    segment.picked_ = subjects.places_in(segment.hashes_);
    for (std::size_t index = 0; index < segment.size(); ++index) {
        const std::size_t place = segment.place_of(index);
        const std::size_t end = segment.offset(place + 1);
        if (end <= segment.offset(place) + event_opening.size() || end > segment.events_.size()) {
            return std::nullopt;
        }
        const std::string_view event = segment.with_comma(index);
        if (event_checksum(event) != cell(segment.checksums_, place)) {
            return std::nullopt;
        }
        segment.checked_bytes_ += event.size();
    }
    return segment;
}

std::optional<std::vector<SubjectHash>> Segment::subject_hashes(Record record,
                                                                const SegmentHead& head) {
    if (const Segment columns{record, head}; !columns.hashes_.empty()) {
        return columns.hashes_are_sound(record.key) ? std::optional{cells_of(columns.hashes_)}
                                                    : std::nullopt;
    }
    const auto segment = decode(record);
    if (!segment) {
        return std::nullopt;
    }
    std::vector<SubjectHash> hashes(head.count);
    for (std::size_t index = 0; index < hashes.size(); ++index) {
        hashes[index] = segment->subject_hash(index);
    }
    return hashes;
}

bool Segment::hashes_are_sound(std::string_view key) const {
    return unseal({key, {hashes_.data(), hashes_.size() + checksum_bytes}}).has_value();
}

std::size_t Segment::offset(std::size_t place) const {
    return place == 0 ? 0 : cell(ends_, place - 1);
}

std::string_view Segment::with_comma(std::size_t index) const {
    const std::size_t place = place_of(index);
    return events_.substr(offset(place), offset(place + 1) - offset(place));
}

std::string_view Segment::json(std::size_t index) const {
    const auto event = with_comma(index);
    return event.substr(0, event.size() - 1);
}

SubjectHash Segment::subject_hash(std::size_t index) const {
    if (has_all_columns()) {
        return cell(hashes_, place_of(index));
    }
    const auto subject = subject_of(json(index));
    return subject ? feedlog::subject_hash(digest_of(*subject)) : no_subject;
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

SegmentBuilder::SegmentBuilder(const Segment& segment)
    : head_{segment.head()}, inherited_bytes_{static_cast<std::uint32_t>(segment.events_.size())},
      ends_{cells_of(segment.ends_)}, checksums_{cells_of(segment.checksums_)},
      hashes_{cells_of(segment.hashes_)} {
    FEEDLOG_ASSERT(segment.has_all_columns() && !segment.picked_);
    constexpr std::size_t usual_growth_bytes = 1024;
    events_.reserve(segment.events_.size() + usual_growth_bytes);
    events_ = segment.events_;
}

Segment SegmentBuilder::view() const {
    Segment segment;
    segment.head_ = head_;
    segment.head_.through = std::max(head_.after, head_.last);
    segment.head_.count = static_cast<std::uint32_t>(ends_.size());
    segment.events_ = events_;
    segment.ends_ = column_of(ends_);
    segment.hashes_ = column_of(hashes_);
    return segment;
}

std::size_t SegmentBuilder::stored_bytes() const {
    return events_.size() - ends_.size() + overhead(true, ends_.size());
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

void SegmentBuilder::add(Id id, std::initializer_list<std::string_view> parts,
                         SubjectHash subject) {
    const std::size_t start = events_.size();
    for (const auto part : parts) {
        events_ += part;
    }
    events_ += ',';
    ends_.push_back(static_cast<std::uint32_t>(events_.size()));
    checksums_.push_back(event_checksum(std::string_view{events_}.substr(start)));
    hashes_.push_back(subject);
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
    std::size_t at = head_bytes + events_.copy(value.data() + head_bytes, events_.size());
    for (const auto* cells : {&ends_, &checksums_, &hashes_}) {
        at += column_of(*cells).copy(value.data() + at, value.size() - at);
    }
    const std::size_t column_bytes = hashes_.size() * cell_bytes;
    seal(key, value.subspan(at - column_bytes, column_bytes + checksum_bytes));
    seal(key, value);

    head_ = {};
    head_.after = through;
    events_.clear();
    ends_.clear();
    checksums_.clear();
    hashes_.clear();
}

} // namespace feedlog
