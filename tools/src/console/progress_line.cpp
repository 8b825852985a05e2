#include "console/progress_line.hpp"

#include "console/output.hpp"
#include "internal/pausing.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace feedlog::tools {
namespace {

constexpr std::chrono::milliseconds interval{200};
constexpr std::size_t bar_width = 24;

std::string describe(const Progress& progress) {
    const std::uint64_t done = progress.done;
    const std::uint64_t total = progress.total;
    if (total == 0) {
        return done == 0 ? "" : count_of_events(done) + ' ';
    }
    // The total is an estimate, so the line stops at 99% until the work ends.
    const std::uint64_t percent = std::min<std::uint64_t>(done * 100 / total, 99);
    return fmt::format("[{:<{}}] {}% ", std::string(percent * bar_width / 100, '#'), bar_width,
                       percent);
}

void paint(const std::stop_token& stop, const std::string& activity, const Progress& progress) {
    for (auto elapsed = interval; pause_for(interval, stop); elapsed += interval) {
        show_status(fmt::format("{} {}({}s)", printable(activity), describe(progress),
                                elapsed / std::chrono::seconds{1}));
    }
    show_status({});
}

} // namespace

ProgressLine::ProgressLine(std::string activity, bool wanted) {
    if (wanted && ::isatty(STDERR_FILENO) == 1) {
        painter_ = std::jthread{paint, std::move(activity), std::cref(progress_)};
    }
}

} // namespace feedlog::tools
