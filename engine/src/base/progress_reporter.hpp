#pragma once

#include <feedlog/error.hpp>
#include <feedlog/progress.hpp>

namespace feedlog {

/// Reports a long operation's progress, and throws once it is cancelled.
class ProgressReporter {
public:
    explicit ProgressReporter(Control control) : control_{std::move(control)} {}

    void expect(std::uint64_t total) const {
        if (control_.progress) {
            control_.progress->done = 0;
            control_.progress->total = total;
        }
    }

    /// Throws `cancelled` once a stop is requested.
    void advance(std::uint64_t amount) const {
        if (control_.stop.stop_requested()) {
            throw Error{ErrorCode::cancelled, "the work was stopped before it was done"};
        }
        if (control_.progress) {
            control_.progress->done += amount;
        }
    }

private:
    Control control_;
};

} // namespace feedlog
