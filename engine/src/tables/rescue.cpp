#include "tables/rescue.hpp"

#include "internal/compression.hpp"
#include "internal/id_order.hpp"
#include "storage/keys.hpp"
#include "tables/segment_layout.hpp"

#include <boost/json/parser.hpp>

namespace feedlog {

namespace {

/// Damage is taken to come in blocks of this size, counted from the start of a value's first page.
std::size_t block_of(std::size_t offset_in_value) {
    return (page_header_bytes + offset_in_value) / 4096;
}

/// Finds the count of events without the head: the last cell of the ends is the size of the events.
std::size_t count_by_columns(std::string_view value) {
    for (std::size_t count = 1; layout::overhead(true, count) < value.size(); ++count) {
        const std::size_t events = value.size() - layout::overhead(true, count) + count;
        if (layout::cell(value.substr(segment_head_bytes + events), count - 1) == events) {
            return count;
        }
    }
    return 0;
}

/// The events of a segment that is not compressed, each in its place, or empty if it is lost.
class PlainRescue {
public:
    struct Found {
        std::string_view with_comma;
        bool is_confirmed = false;
    };

    /// The value has zeros from `cut_at` on.
    PlainRescue(Record record, std::size_t count, std::size_t cut_at)
        : key_{record.key}, count_{count}, cut_at_{cut_at},
          events_{record.value.substr(segment_head_bytes,
                                      record.value.size() - layout::overhead(true, count) + count)},
          columns_{record.value.substr(segment_head_bytes + events_.size())}, found_(count) {}

    std::vector<Found> find(const std::optional<SegmentHead>& head,
                            std::span<const std::string_view> spares) && {
        std::optional<std::size_t> start = 0;
        for (std::size_t place = 0; place < count_; ++place) {
            std::string_view event = by_ends(place);
            if (!has_checksum(event, place)) {
                event = start ? event_at_start(events_.substr(*start)) : "";
            }
            found_[place] = {event, has_checksum(event, place)};
            start = event.empty() ? std::nullopt : std::optional{offset_of(event) + event.size()};
        }
        drop_doubtful(head);
        for (std::size_t place = 0; place < count_; ++place) {
            for (const std::string_view spare :
                 spares.first(found_[place].is_confirmed ? 0 : spares.size())) {
                if (spare.size() == by_ends(place).size() && has_checksum(spare, place)) {
                    found_[place] = {spare, true};
                }
            }
        }
        return std::move(found_);
    }

private:
    std::size_t offset_of(std::string_view event) const {
        return static_cast<std::size_t>(event.data() - events_.data());
    }

    std::string_view by_ends(std::size_t place) const {
        const std::size_t start = place == 0 ? 0 : layout::cell(columns_, place - 1);
        const std::size_t end = layout::cell(columns_, place);
        return start < end && end <= events_.size() ? events_.substr(start, end - start) : "";
    }

    bool has_checksum(std::string_view event, std::size_t place) const {
        return event.starts_with(event_opening) &&
               layout::event_checksum(keys::number_in(key_, 0), event) ==
                   layout::cell(columns_, count_ + place);
    }

    std::size_t block_of_checksum(std::size_t place) const {
        return block_of(segment_head_bytes + events_.size() +
                        (count_ + place) * layout::cell_bytes);
    }

    /// The block that has lost checksums, if the damage is in the columns. None of its own holds.
    std::optional<std::size_t> bad_block_of_columns() const {
        const std::size_t column_bytes = count_ * layout::cell_bytes;
        const bool columns_fit =
            unseal({key_, columns_.substr(2 * column_bytes, column_bytes + checksum_bytes)}) &&
            layout::cell(columns_, count_ - 1) == events_.size();
        std::set<std::size_t> blocks;
        for (std::size_t place = 0; !columns_fit && place < count_; ++place) {
            blocks.insert(block_of_checksum(place));
        }
        for (std::size_t place = 0; place < count_; ++place) {
            if (found_[place].is_confirmed && place + 1 < count_) {
                blocks.erase(block_of_checksum(place));
            }
        }
        return blocks.empty() ? std::nullopt
                              : std::optional{std::min(*blocks.begin(), block_of(cut_at_))};
    }

    /// An event with no checksum stays if it is part of an unbroken chain from the head's first id
    /// to the bad block. Where the chain breaks earlier, pages of two segments may have met.
    void drop_doubtful(const std::optional<SegmentHead>& head) {
        const auto bad_block = head ? bad_block_of_columns() : std::nullopt;
        const auto ends_before_it = [&](std::size_t end) {
            return block_of(segment_head_bytes + end - 1) < bad_block;
        };
        std::size_t chained = 0;
        std::size_t end = 0;
        const auto follows = [&](Id last) {
            const auto id = id_of_event(events_.substr(end, 64));
            return events_.substr(end).starts_with(event_opening) && id &&
                   (chained == 0 ? *id == head->first : *id > last && *id <= head->last);
        };
        for (Id last; bad_block && chained < count_ && follows(last);) {
            const std::string_view event = found_[chained].with_comma;
            if (event.empty() || !ends_before_it(end + event.size())) {
                break;
            }
            last = *id_of_event(event);
            end += event.size();
            ++chained;
            constexpr std::size_t longest_id_bytes = 50;
            if (chained < count_ && !follows(last) && ends_before_it(end + longest_id_bytes)) {
                --chained;
                break;
            }
        }
        for (std::size_t place = chained; place < count_; ++place) {
            found_[place].with_comma = found_[place].is_confirmed ? found_[place].with_comma : "";
        }
    }

    std::string_view key_;
    std::size_t count_;
    std::size_t cut_at_;
    std::string_view events_;
    std::string_view columns_;
    std::vector<Found> found_;
};

/// A frame is read whole or not at all. `buffer` gets its bytes.
std::vector<PlainRescue::Found> events_in_frame(Record record, const SegmentHead& head,
                                                std::string& buffer) {
    const auto frame = record.value.substr(
        layout::frame_offset, record.value.size() - layout::overhead_of_frame(head.count));
    if (checksum(record.key, frame) != number_at<std::uint64_t>(record.value, segment_head_bytes)) {
        return {};
    }
    buffer.resize(layout::decompressed_bytes(head));
    if (!decompress_frame(frame, buffer)) {
        return {};
    }
    const auto events = std::string_view{buffer}.substr(0, std::size_t{head.bytes} + head.count);
    std::vector<PlainRescue::Found> found;
    for (std::size_t place = 0, start = 0; place < head.count; ++place) {
        const std::size_t end = layout::cell(std::string_view{buffer}.substr(events.size()), place);
        found.push_back({part_of(events, start, end - start), true});
        start = end;
    }
    return found;
}

} // namespace

std::optional<SegmentCopy> SegmentCopy::at_start(std::string_view bytes) {
    layout::SegmentLabel label;
    SegmentHead head;
    FieldReader reader{bytes};
    reader(label);
    SegmentHead::fields(head, reader);
    if (!unseal({keys::segment(label.feed_number, label.through),
                 bytes.substr(0, segment_head_bytes)})) {
        return std::nullopt;
    }
    const std::size_t size =
        label.features == layout::all_columns
            ? head.bytes + layout::overhead(true, head.count)
            : frame_bytes(part_of(bytes, layout::frame_offset, bytes.size())).value_or(0) +
                  layout::overhead_of_frame(head.count);
    return {
        {label.feed_number, label.commit, head.after, label.through, bytes.substr(0, size), size}};
}

std::string_view event_at_start(std::string_view bytes) {
    if (!bytes.starts_with(event_opening)) {
        return "";
    }
    boost::json::parse_options options;
    options.max_depth = 1024;
    boost::json::parser parser{{}, options};
    boost::json::error_code failure;
    const std::size_t size = parser.write_some(bytes.data(), bytes.size(), failure);
    return !failure && bytes.substr(size).starts_with(',') ? bytes.substr(0, size + 1) : "";
}

std::vector<RescuedRun> rescue_events(Record record, std::size_t value_bytes,
                                      std::optional<Id> after,
                                      std::span<const std::string_view> spares) {
    const std::size_t cut_at = record.value.size();
    std::string padded{record.value};
    padded.resize(value_bytes);
    record.value = padded;
    const Id through = keys::id_in(record.key);
    const auto head = SegmentHead::decode(record);
    std::string buffer;
    std::vector<PlainRescue::Found> found;
    if (head && head->is_compressed) {
        found = events_in_frame(record, *head, buffer);
    } else if (!head || layout::label_bytes(padded) > 0) {
        const std::size_t count = head ? head->count : count_by_columns(padded);
        found = count == 0 ? found : PlainRescue{record, count, cut_at}.find(head, spares);
    }

    std::vector<RescuedRun> runs;
    after = head ? head->after : after;
    Id last = after.value_or(Id{});
    bool follows_last = after.has_value();
    for (const auto& [with_comma, is_confirmed] : found) {
        const auto id = id_of_event(with_comma);
        if (!id || *id <= last || *id > through) {
            follows_last = false;
            continue;
        }
        if (runs.empty() || !follows_last) {
            runs.push_back({follows_last ? last : predecessor(*id), *id});
        }
        runs.back().events.push_back(
            {*id, std::string{with_comma.substr(0, with_comma.size() - 1)}});
        runs.back().through = last = *id;
        runs.back().is_confirmed = runs.back().is_confirmed && is_confirmed;
        follows_last = true;
    }
    // Only a sound head confirms the key. A wrong one would claim the ids of other segments.
    if (!runs.empty() && follows_last && head) {
        runs.back().through = through;
    }
    return runs;
}

void store_run(Txn& transaction, std::uint64_t feed_number, const RescuedRun& run, Id after,
               Id through, const std::set<Id>& erased) {
    SegmentBuilder builder{after};
    for (const auto& [id, json] : run.events) {
        if (id > after && id <= through && !erased.contains(id)) {
            const auto subject = subject_of(json);
            builder.spill_unless_room_for(json.size(), transaction, feed_number);
            builder.add(id, {json}, subject ? subject_hash(digest_of(*subject)) : no_subject);
        }
    }
    builder.store(transaction, feed_number, through);
}

} // namespace feedlog
