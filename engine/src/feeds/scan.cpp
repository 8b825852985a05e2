#include "internal/scan.hpp"

#include "store/open_log.hpp"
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
    auto batch =
        state_->reading.step(transaction, TipMarker::read(transaction, state_->feed.name()), now);
    if (batch) {
        log.store().meter().note_read(*batch);
    }
    return batch;
}

} // namespace feedlog
