#pragma once

#include <feedlog/progress.hpp>

#include <string>
#include <thread>
#include <utility>

namespace feedlog::tools {

/// Shows how far work has come, for as long as it lives, if standard error is a terminal and the
/// work takes more than a moment. With a total it shows a share, and otherwise a count of events.
class ProgressLine {
public:
    /// `activity` is such as "copying". Work that prints to the terminal itself needs no line.
    explicit ProgressLine(std::string activity, bool wanted = true);

    Progress& progress() { return progress_; }
    Control control() { return {.progress = &progress_}; }

private:
    Progress progress_;
    std::jthread painter_;
};

/// Shows a line while `work` runs with its `Control`.
template <typename Work>
auto with_progress(std::string activity, const Work& work) {
    ProgressLine line{std::move(activity)};
    return work(line.control());
}

} // namespace feedlog::tools
