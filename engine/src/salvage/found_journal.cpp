#include "salvage/found_journal.hpp"

#include "internal/id_order.hpp"
#include "tables/segment_layout.hpp"

namespace feedlog {

namespace {

struct Ring {
    std::uint64_t generation = 0;
    std::uint64_t offset = 0;
    std::uint64_t bytes = largest_ring_bytes;
};

/// How many commits a generation comes after this one, or before it if that is negative.
std::int64_t commits_after(std::uint64_t generation, std::uint64_t commit) {
    constexpr std::uint64_t half = (generation_commit_mask + 1) / 2;
    return static_cast<std::int64_t>((generation - commit + half) & generation_commit_mask) -
           static_cast<std::int64_t>(half);
}

/// The rings whose first record is sound.
std::vector<Ring> scan_for_rings(std::string_view file) {
    std::vector<Ring> rings;
    for (std::uint64_t offset = 0; offset < file.size(); offset += 4096) {
        const auto generation = number_at<std::uint64_t>(file, offset);
        if (JournalRecord::decode(file.substr(offset, largest_ring_bytes), {generation, 0})) {
            rings.push_back({generation, offset});
        }
    }
    return rings;
}

/// In a record, a segment's new events are followed by its columns. Tries each length of those, for
/// one at which the last event has its size and a checksum.
std::optional<std::uint64_t> feed_number_of(std::string_view last_event, std::string_view columns,
                                            std::uint64_t last_number) {
    const std::uint32_t digest = layout::event_checksum(0, last_event);
    std::uint32_t start = 0;
    for (std::size_t count = 1; 2 * count * layout::cell_bytes <= columns.size(); ++count) {
        const std::uint32_t end = layout::cell(columns, count - 1);
        if (end <= start) {
            break;
        }
        const std::uint32_t number = layout::cell(columns, 2 * count - 1) ^ digest;
        if (end - std::exchange(start, end) == last_event.size() && number <= last_number) {
            return number;
        }
    }
    return std::nullopt;
}

/// `events` follow each other, up to `columns`.
void add_loose_run(FoundJournal& found, std::span<const std::string_view> events,
                   std::string_view columns, std::uint64_t last_number) {
    const auto number = feed_number_of(events.back(), columns, last_number);
    const auto has_checksum = [&](std::string_view event) {
        const std::uint32_t sum = layout::event_checksum(*number, event);
        return columns.substr(0, max_segment_bytes)
                   .find({reinterpret_cast<const char*>(&sum), sizeof sum}) !=
               std::string_view::npos;
    };
    RescuedRun run{{}, {}, {}, false};
    for (const std::string_view event : events.first(number ? events.size() : 0)) {
        const auto id = id_of_event(event);
        if (!id || *id <= run.through || !has_checksum(event)) {
            run.events.clear();
            continue;
        }
        run.after = run.events.empty() ? predecessor(*id) : run.after;
        run.through = *id;
        run.events.push_back({*id, std::string{event.substr(0, event.size() - 1)}});
    }
    if (!run.events.empty()) {
        found.loose_runs.emplace(*number, std::move(run));
    }
}

void add_loose_events(FoundJournal& found, std::string_view bytes, std::uint64_t last_number) {
    for (auto at = bytes.find(event_opening); at < bytes.size();
         at = bytes.find(event_opening, at + 1)) {
        const std::size_t first = found.loose_events.size();
        for (auto event = event_at_start(bytes.substr(at)); !event.empty();
             event = event_at_start(bytes.substr(at))) {
            found.loose_events.push_back(event);
            at += event.size();
        }
        if (found.loose_events.size() > first) {
            add_loose_run(found, std::span{found.loose_events}.subspan(first), bytes.substr(at),
                          last_number);
        }
    }
}

std::multimap<std::uint64_t, RescuedRun> runs_in(std::string_view file, const Ring& ring,
                                                 std::uint64_t last_number) {
    FoundJournal found;
    const std::string_view bytes = part_of(file, ring.offset, ring.bytes);
    JournalRecord::find_all(
        bytes, ring.generation, [&](const JournalRecord&, std::uint32_t start, std::uint32_t end) {
            add_loose_events(found, bytes.substr(start, end - start), last_number);
        });
    return std::move(found.loose_runs);
}

} // namespace

FoundJournal FoundJournal::find(std::string_view file, std::uint64_t page_bytes,
                                std::optional<GenerationRecord> generation,
                                std::optional<std::uint64_t> commit, std::uint64_t last_number) {
    FoundJournal found;
    std::optional<Ring> ring;
    for (const Ring& other : scan_for_rings(file)) {
        const std::int64_t later =
            commits_after(other.generation, commit.value_or(ring.value_or(other).generation));
        found.has_later_ring = found.has_later_ring || (commit && later > 0);
        ring = (commit ? later == 0 : later >= 0) ? other : ring;
        if (commit && later == -1) {
            found.earlier_runs = runs_in(file, other, last_number);
        }
    }
    if (generation && commit && generation->is_of(*commit)) {
        ring = {generation->generation, generation->ring_offset(page_bytes),
                std::min<std::uint64_t>(generation->ring_bytes, largest_ring_bytes)};
    }
    if (!ring) {
        return found;
    }
    const std::string_view bytes = part_of(file, ring->offset, ring->bytes);
    std::size_t last_end = 0;
    JournalRecord::find_all(
        bytes, ring->generation,
        [&](const JournalRecord& record, std::uint32_t start, std::uint32_t end) {
            if (start > last_end) {
                found.lost_after = found.records.size();
                add_loose_events(found, bytes.substr(last_end, start - last_end), last_number);
            }
            found.records.push_back(record);
            last_end = end;
        });
    const std::string_view rest = bytes.substr(last_end);
    add_loose_events(found, rest, last_number);
    // The file may have been cut where the next record was.
    if (ring->offset + ring->bytes > file.size() &&
        (rest.size() < JournalRecord::header_bytes ||
         JournalRecord::size_in(rest, ring->generation))) {
        found.lost_after = found.records.size();
    }
    return found;
}

} // namespace feedlog
