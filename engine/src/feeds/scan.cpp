#include "internal/scan.hpp"

#include "store/indexing.hpp"
#include "tables/reading.hpp"

namespace feedlog {

struct Scan::State {
    Feed feed;
    Reading reading;
};

Scan::Scan(Feed feed, ReadOptions options)
    : state_{std::make_unique<State>(std::move(feed), Reading{std::move(options)})} {}

Scan::Scan(Scan&&) noexcept = default;
Scan& Scan::operator=(Scan&&) noexcept = default;
Scan::~Scan() = default;

std::optional<Batch> Scan::step() {
    const OpenLog& log = OpenLog::of(state_->feed);
    const Time now = log.now();
    const Txn transaction = log.read();
    const TipMarker marker = TipMarker::read(transaction, state_->feed.name());
    auto batch = state_->reading.step(transaction, marker, now);
    if (state_->reading.met_damaged_index()) {
        report_damaged_index(log, marker);
    }
    if (batch) {
        log.store().meter().note_read(*batch);
    }
    return batch;
}

} // namespace feedlog
