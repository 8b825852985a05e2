#include "console/output.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

namespace feedlog::tools {

bool print(std::string_view text) {
    while (!text.empty()) {
        const ssize_t written = ::write(STDOUT_FILENO, text.data(), text.size());
        if (written >= 0) {
            text.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno == EPIPE) {
            return false;
        } else if (errno == EAGAIN || errno == EINTR) {
            pollfd wanted{.fd = STDOUT_FILENO, .events = POLLOUT, .revents = 0};
            ::poll(&wanted, 1, -1);
        } else {
            throw Error{ErrorCode::io, "cannot write to standard output: " +
                                           std::generic_category().message(errno)};
        }
    }
    return true;
}

void tell(std::string_view line) {
    std::fputs((printable(line) + '\n').c_str(), stderr);
}

std::string count_of_events(std::uint64_t count) {
    return std::to_string(count) + (count == 1 ? " event" : " events");
}

} // namespace feedlog::tools
