#pragma once

#include <feedlog/progress.hpp>

#include <string>
#include <thread>
#include <utility>

namespace feedlog::tools {

/// Shows progress on standard error until it is destroyed, if that is a terminal and the work takes
/// over 200 ms. It shows a percentage if the total is known, and otherwise a count of events.
class ProgressLine {
public:
    /// `activity` is such as "copying". Pass false for `wanted` if the work itself prints to the
    /// terminal.
    explicit ProgressLine(std::string activity, bool wanted = true);

    Progress& progress() { return progress_; }
    Control control() { return {.progress = &progress_}; }

private:
    Progress progress_;
    std::jthread painter_;
};

/// Calls `work` with a `Control`, and shows its progress meanwhile.
template <typename Work>
auto with_progress(std::string activity, const Work& work) {
    ProgressLine line{std::move(activity)};
    return work(line.control());
}

} // namespace feedlog::tools
