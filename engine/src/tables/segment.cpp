#include "tables/segment.hpp"

#include "base/invariant.hpp"
#include "internal/compression.hpp"
#include "storage/keys.hpp"
#include "tables/segment_layout.hpp"

#include <algorithm>
#include <utility>

namespace feedlog {

using namespace layout;

namespace {

/// An event that is larger is not compressed, so that no head can ask for much memory.
constexpr std::size_t max_decompressed_bytes = std::size_t{64} << 20;

/// LMDB gives whole pages to a value of over half a page.
std::uint32_t saving_of(const SegmentHead& head, std::size_t value_bytes) {
    constexpr std::size_t page = 4096;
    const std::size_t taken =
        value_bytes < page / 2 ? value_bytes : (value_bytes + page + 15) / page * page;
    return head.bytes - static_cast<std::uint32_t>(std::min<std::size_t>(taken, head.bytes));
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

std::optional<Id> id_of_event(std::string_view json) {
    const auto rest = part_of(json, event_opening.size(), json.size());
    return Id::try_parse(rest.substr(0, rest.find('"')));
}

std::optional<SegmentHead> SegmentHead::decode(Record record) {
    const std::size_t events_at = label_bytes(record.value) + unlabelled_head_bytes;
    const auto bytes = unseal({record.key, record.value.substr(0, events_at)});
    FieldReader reader{bytes.value_or("")};
    SegmentLabel label;
    if (events_at == segment_head_bytes) {
        reader(label);
    }
    SegmentHead head;
    fields(head, reader);
    head.through = keys::id_in(record.key);
    head.is_compressed = label.features == (all_columns | compressed_events);
    head.saved_bytes = head.is_compressed ? saving_of(head, record.value.size()) : 0;
    const bool fits =
        head.is_compressed
            ? head.count > 0 && overhead_of_frame(head.count) < record.value.size() &&
                  decompressed_bytes(head) <= max_decompressed_bytes
            : label.features == all_columns &&
                  head.bytes + overhead(events_at == segment_head_bytes, head.count) ==
                      record.value.size();
    return reader.fitted() && fits ? std::optional{head} : std::nullopt;
}

Segment::Segment(Record record, const SegmentHead& head) : head_{head} {
    const std::size_t label = label_bytes(record.value);
    const std::size_t column_bytes = head.count * cell_bytes;
    const auto body = record.value.substr(label + unlabelled_head_bytes);
    if (head.is_compressed) {
        hashes_ = body.substr(body.size() - column_bytes - 2 * checksum_bytes, column_bytes);
        return;
    }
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
    segment.checked_bytes_ = head->is_compressed ? head->bytes : record.value.size();
    const bool is_sound = (!head->is_compressed || segment.decompress(record)) && ends_fit(segment);
    return is_sound ? std::optional{std::move(segment)} : std::nullopt;
}

/// Call it once the record's checksum has held.
bool Segment::decompress(Record record) {
    // A reader mostly comes back to the segment in which its last batch ended.
    thread_local std::string last_checksum;
    thread_local std::size_t last_size = 0;
    thread_local std::shared_ptr<const char[]> last_buffer;
    const std::size_t size = decompressed_bytes(head_);
    const std::string_view sum = record.value.substr(record.value.size() - checksum_bytes);
    if (sum == last_checksum && size == last_size) {
        buffer_ = last_buffer;
    } else {
        const auto buffer = std::make_shared_for_overwrite<char[]>(size);
        const auto frame =
            record.value.substr(frame_offset, record.value.size() - overhead_of_frame(head_.count));
        if (!decompress_frame(frame, {buffer.get(), size})) {
            return false;
        }
        buffer_ = buffer;
        if (size <= max_compressed_segment_bytes) {
            std::tie(last_checksum, last_size, last_buffer) = std::tie(sum, size, buffer_);
        }
    }
    events_ = {buffer_.get(), std::size_t{head_.bytes} + head_.count};
    ends_ = {buffer_.get() + events_.size(), size - events_.size()};
    return true;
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
    if (head.is_compressed && segment.size() > 0) {
        auto whole = decode(record);
        if (whole) {
            whole->picked_ = std::move(segment.picked_);
        }
        return whole;
    }
    for (std::size_t index = 0; index < segment.size(); ++index) {
        const std::size_t place = segment.place_of(index);
        const std::size_t end = segment.offset(place + 1);
        if (end <= segment.offset(place) + event_opening.size() || end > segment.events_.size()) {
            return std::nullopt;
        }
        const std::string_view event = segment.with_comma(index);
        if (event_checksum(keys::number_in(record.key, 0), event) !=
            cell(segment.checksums_, place)) {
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
    if (has_hashes()) {
        return cell(hashes_, place_of(index));
    }
    const auto subject = subject_of(json(index));
    return subject ? feedlog::subject_hash(digest_of(*subject)) : no_subject;
}

Id Segment::id(std::size_t index) const {
    if (const auto id = id_of_event(json(index))) {
        return *id;
    }
    throw noted_damage("the file is damaged: an event after " + to_string(head_.after) +
                       " does not start with its id");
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
    FEEDLOG_ASSERT(segment.has_hashes() && !segment.picked_ && !head_.is_compressed);
    constexpr std::size_t usual_growth_bytes = 1024;
    events_.reserve(segment.events_.size() + usual_growth_bytes);
    events_ = segment.events_;
}

void SegmentBuilder::set_form(bool compressed, bool paged) {
    compresses_ = compressed;
    if (compressed) {
        max_bytes_ = paged ? 2 * page_segment_bytes : max_compressed_segment_bytes;
    } else {
        max_bytes_ = paged ? page_segment_bytes : max_segment_bytes;
    }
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
    for (const auto part : parts) {
        events_ += part;
    }
    events_ += ',';
    ends_.push_back(static_cast<std::uint32_t>(events_.size()));
    hashes_.push_back(subject);
    FEEDLOG_ASSERT(id > head_.after && (ends_.size() == 1 || id > head_.last));
    head_.first = ends_.size() == 1 ? id : head_.first;
    head_.last = id;
}

void SegmentBuilder::store(Txn& transaction, std::uint64_t feed_number, Id through) {
    FEEDLOG_ASSERT(through > head_.after && through >= head_.last);
    head_.count = static_cast<std::uint32_t>(ends_.size());
    head_.bytes = static_cast<std::uint32_t>(events_.size() - ends_.size());
    const bool is_compressed =
        compresses_ && !empty() && decompressed_bytes(head_) <= max_decompressed_bytes;
    FieldWriter head;
    head(SegmentLabel{.features = is_compressed ? std::uint16_t{all_columns | compressed_events}
                                                : all_columns,
                      .feed_number = feed_number,
                      .through = through,
                      .commit = transaction.tree().commit_number()});
    SegmentHead::fields(head_, head);
    const std::string key = keys::segment(feed_number, through);
    std::size_t value_bytes = stored_bytes();
    if (is_compressed) {
        events_ = compress(Coding::zstd, events_.append(column_of(ends_)));
        ends_.clear();
        checksums_.clear();
        value_bytes = overhead_of_frame(head_.count) + events_.size();
        saved_bytes_ += saving_of(head_, value_bytes);
        const std::uint64_t sum = checksum(key, events_);
        events_.insert(0, reinterpret_cast<const char*>(&sum), sizeof sum);
    }
    // Not in `add`, where reading bytes that were just copied would stall the processor.
    for (std::size_t place = checksums_.size(); place < ends_.size(); ++place) {
        const std::uint32_t start = place == 0 ? 0 : ends_[place - 1];
        checksums_.push_back(event_checksum(
            feed_number, std::string_view{events_}.substr(start, ends_[place] - start)));
    }

    // The journal needs only the new events of a segment that has grown.
    const auto value =
        transaction.put(key, value_bytes,
                        inherited_bytes_ == 0
                            ? SharedBytes{}
                            : SharedBytes{keys::segment(feed_number, head_.through),
                                          segment_head_bytes, std::exchange(inherited_bytes_, 0)});
    head.bytes().copy(value.data(), segment_head_bytes);
    seal(key, value.first(segment_head_bytes));
    std::size_t at =
        segment_head_bytes + events_.copy(value.data() + segment_head_bytes, events_.size());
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
