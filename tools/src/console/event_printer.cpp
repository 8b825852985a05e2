#include "console/event_printer.hpp"

#include "console/output.hpp"

#include <feedlog/text.hpp>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>

namespace feedlog::tools {
namespace {

/// Zero if standard output is not a terminal.
std::size_t terminal_width() {
    winsize size{};
    ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size.ws_col;
}

std::vector<std::string> row_of(const Event& event) {
    return {to_string(event.position()), event.attribute("time").value_or("-"), event.type(),
            event.subject().value_or("-"),
            event.data().empty() ? event.attribute("data_base64").value_or("-")
                                 : std::string{event.data()}};
}

void watch_pipe(const std::stop_token& stop, const std::stop_source& closed) {
    const int wake = ::eventfd(0, EFD_CLOEXEC);
    if (wake < 0) {
        return;
    }
    {
        const std::stop_callback on_stop{stop, [wake] { ::eventfd_write(wake, 1); }};
        // With no poll events requested, only an error or a hang-up is reported.
        std::array<pollfd, 2> watched{{{STDOUT_FILENO, 0, 0}, {wake, POLLIN, 0}}};
        if (::poll(watched.data(), watched.size(), -1) > 0 && watched[0].revents != 0) {
            closed.request_stop();
        }
    }
    ::close(wake);
}

} // namespace

EventPrinter::EventPrinter(std::string_view format)
    : as_table_{format == "table"}, list_{format == "json"} {}

bool EventPrinter::print(const Batch& batch) {
    // JSON may hold DEL and the C1 controls as they are. Only a terminal gets them escaped, since
    // a file or a pipe must get the stored bytes.
    const bool terminal = output_is_terminal();
    for (const Event& event : batch) {
        if (as_table_) {
            table_.add(row_of(event));
        } else if (terminal) {
            list_.add(printable(event.json()));
        } else {
            list_.add(event.json());
        }
    }
    return tools::print(as_table_ ? table_.take(terminal_width()) : list_.take());
}

void EventPrinter::finish() const {
    tools::print(list_.ending());
}

PipeWatcher::PipeWatcher() : watcher_{watch_pipe, closed_} {}

} // namespace feedlog::tools
