#include "feeds/event_remover.hpp"

#include "tables/segment_ref.hpp"

#include <vector>

namespace feedlog {

namespace {

/// A commit rewrites at most this many segments, and so holds up appends only briefly.
constexpr std::size_t segments_per_pass = 4;

} // namespace

EventRemover::EventRemover(const OpenLog& log, const std::string& feed, Control control,
                           bool dry_run)
    : log_{log}, marker_{TipMarker::read(log.read(), feed)}, progress_{std::move(control)},
      dry_run_{dry_run} {
    if (!dry_run) {
        log.commits();
    }
}

std::uint64_t EventRemover::run(Id position, const Test& test, const Hook& hook) const {
    std::uint64_t removed = 0;
    std::vector<Id> chosen;
    const auto scan = [&] {
        const Txn transaction = log_.read();
        const TipMarker marker = marker_.same_feed(TipMarker::find(transaction, marker_.name));
        position = std::max({position, marker.horizon, marker.base});
        for (std::size_t pass = 0; pass < segments_per_pass && position < marker_.tip; ++pass) {
            const Segment segment =
                SegmentRef::after(transaction, marker, position).value().segment();
            for (auto index = segment.first_after(position), end = segment.first_after(marker_.tip);
                 index < end; ++index) {
                if (const Id id = segment.id(index); test(id, segment.json(index))) {
                    chosen.push_back(id);
                }
            }
            position = segment.head().through;
            progress_.advance(segment.size());
        }
    };
    while (position < marker_.tip) {
        chosen.clear();
        scan();
        removed += remove(chosen, hook);
    }
    return removed;
}

std::uint64_t EventRemover::remove_ids(std::span<const Id> ids) const {
    std::uint64_t removed = 0;
    while (!ids.empty()) {
        std::vector<Id> held;
        {
            const Txn transaction = log_.read();
            const TipMarker marker = marker_.same_feed(TipMarker::find(transaction, marker_.name));
            EventFinder finder{transaction, marker};
            for (; !ids.empty() && finder.segments_read() < segments_per_pass;
                 ids = ids.subspan(1)) {
                if (finder.find(ids.front())) {
                    held.push_back(ids.front());
                }
                progress_.advance(1);
            }
        }
        removed += remove(held, {});
    }
    return removed;
}

std::uint64_t EventRemover::remove(std::span<const Id> ids, const Hook& hook,
                                   Packing packing) const {
    if (dry_run_ || ids.empty()) {
        return ids.size();
    }
    std::uint64_t removed = 0;
    try {
        update([&](FeedEditor& editor) {
            removed = editor.remove(ids, packing);
            if (hook) {
                hook(editor.marker(), ids);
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

void EventRemover::update(const std::function<void(FeedEditor&)>& change) const {
    if (!dry_run_) {
        log_.write([&](WriteContext& write) {
            marker_.same_feed(write.find(marker_.name));
            change(write.edit(marker_.name));
        });
    }
}

} // namespace feedlog
