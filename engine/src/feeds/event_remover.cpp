#include "feeds/event_remover.hpp"

#include "tables/segment_search.hpp"

#include <vector>

namespace feedlog {

namespace {

/// A commit rewrites at most this many segments, and so holds up appends only briefly.
constexpr std::size_t segments_per_pass = 4;

/// It bounds how long a scan that finds nothing holds its snapshot.
constexpr std::size_t max_segments_opened = 256;

} // namespace

EventRemover::EventRemover(const OpenLog& log, const std::string& feed, Control control,
                           bool dry_run)
    : log_{log}, marker_{TipMarker::read(log.read(), feed)}, progress_{std::move(control)},
      dry_run_{dry_run} {
    if (!dry_run) {
        log.commits();
    }
}

void EventRemover::skip(const DamagedRange& damage) const {
    if (skipped_ == nullptr) {
        throw damage;
    }
    if (std::ranges::count(*skipped_, damage.through(), &DamagedRange::through) == 0) {
        skipped_->push_back(damage);
    }
}

Id EventRemover::scan(Id position, Id through, const SubjectSet& subjects, const Test& visit) const
    try {
    const Txn transaction = log_.read();
    const TipMarker marker = marker_.same_feed(TipMarker::find(transaction, marker_.name));
    SegmentSearch search{transaction, marker, subjects};
    position = search.skip(std::max({position, marker.horizon, marker.base}));
    for (std::size_t shown = 0, opened = 0;
         shown < segments_per_pass && opened < max_segments_opened && position < through;
         ++opened) {
        const SegmentRef ref = SegmentRef::after(transaction, marker, position).value();
        const Segment segment = ref.segment(subjects);
        if (skipped_ != nullptr && segment.size() > 0 && segment.size() < ref.head().count) {
            // A removal will need the whole of it.
            ref.segment();
        }
        for (auto index = segment.first_after(position), end = segment.first_after(through);
             index < end; ++index) {
            if (const Id id = segment.id(index); !visit(id, segment.json(index))) {
                return predecessor(id);
            }
        }
        shown += segment.size() > 0 ? 1U : 0U;
        position = search.skip(segment.head().through);
    }
    // Reporting progress is what notices a request to stop.
    progress_.advance(0);
    return std::min(position, through);
} catch (const DamagedRange& damage) {
    skip(damage);
    return std::min(damage.through(), through);
}

std::uint64_t EventRemover::run(Id position, Id through, const SubjectSet& subjects,
                                const Test& test, const Hook& hook) const {
    std::uint64_t removed = 0;
    while (position < through) {
        std::vector<Id> chosen;
        std::uint64_t tested = 0;
        position = scan(position, through, subjects, [&](Id id, std::string_view json) {
            ++tested;
            if (test(id, json)) {
                chosen.push_back(id);
            }
            return true;
        });
        progress_.advance(tested);
        removed += remove(chosen, hook);
    }
    return removed;
}

std::uint64_t EventRemover::remove_ids(std::span<const Id> ids, const Hook& hook) const {
    std::uint64_t removed = 0;
    while (!ids.empty()) {
        std::vector<Id> held;
        {
            const Txn transaction = log_.read();
            const TipMarker marker = marker_.same_feed(TipMarker::find(transaction, marker_.name));
            EventFinder finder{transaction, marker};
            for (; !ids.empty() && finder.segments_read() < segments_per_pass;
                 ids = ids.subspan(1)) {
                try {
                    if (finder.find(ids.front())) {
                        held.push_back(ids.front());
                    }
                } catch (const DamagedRange& damage) {
                    skip(damage);
                }
                progress_.advance(1);
            }
        }
        removed += remove(held, hook);
    }
    return removed;
}

void EventRemover::remove_trimmed() const try {
    const TipMarker marker = marker_.same_feed(TipMarker::find(log_.read(), marker_.name));
    if (marker.hidden_count > 0) {
        remove(std::array{marker.horizon}, {});
    }
} catch (const DamagedRange& damage) {
    skip(damage);
}

std::uint64_t EventRemover::remove(std::span<const Id> ids, const Hook& hook,
                                   Packing packing) const {
    if (dry_run_ || ids.empty()) {
        return ids.size();
    }
    std::uint64_t removed = 0;
    try {
        update([&](WriteContext& write, FeedEditor& editor) {
            removed = editor.remove(ids, packing);
            if (hook) {
                hook(write, editor.marker(), ids);
            }
        });
    } catch (const Error& error) {
        if (error.code() != ErrorCode::no_space || packing == Packing::paged) {
            throw;
        }
        // A full file may still have room for fewer or smaller segments. The older half goes first.
        if (packing == Packing::merged || ids.size() == 1) {
            return remove(ids, hook, packing == Packing::merged ? Packing::apart : Packing::paged);
        }
        removed = remove(ids.first(ids.size() / 2), hook, packing);
        removed += remove(ids.subspan(ids.size() / 2), hook, packing);
    }
    return removed;
}

void EventRemover::update(const std::function<void(WriteContext&, FeedEditor&)>& change) const {
    if (!dry_run_) {
        log_.write([&](WriteContext& write) {
            marker_.same_feed(write.find(marker_.name));
            change(write, write.edit(marker_.name));
        });
    }
}

} // namespace feedlog
