#include "console/output.hpp"

#include <feedlog/error.hpp>
#include <feedlog/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <system_error>
#include <utility>

namespace feedlog::tools {

namespace {

void write_over_status(const std::string& text, bool is_status) {
    static std::mutex mutex;
    static bool status_shown = false;
    const std::scoped_lock lock{mutex};
    const std::string erase_line = std::exchange(status_shown, is_status) ? "\r\x1b[K" : "";
    std::fputs((erase_line + text).c_str(), stderr);
}

} // namespace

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

void print_result(bool as_json, const boost::json::object& object, const std::string& text) {
    print((as_json ? boost::json::serialize(object) : text) + '\n');
}

void print_json(const boost::json::object& object) {
    print_result(true, object, "");
}

void print_message(std::string_view line) {
    write_over_status(printable(line) + '\n', false);
}

void warn(std::string_view message) {
    print_message("feedlog: warning: " + std::string{message});
}

void warn_of_retry(const std::exception& failure, std::chrono::milliseconds pause) {
    warn(fmt::format("{}; trying again in {:.1f}s", failure.what(),
                     std::chrono::duration<double>{pause}.count()));
}

void show_status(std::string_view text) {
    write_over_status(std::string{text}, !text.empty());
}

bool output_is_terminal() {
    return ::isatty(STDOUT_FILENO) == 1;
}

bool output_is_file() {
    struct stat status{};
    return ::fstat(STDOUT_FILENO, &status) == 0 && !S_ISFIFO(status.st_mode) &&
           !output_is_terminal();
}

std::string count_of(std::uint64_t count, std::string_view noun) {
    return std::to_string(count) + ' ' + std::string{noun} + (count == 1 ? "" : "s");
}

std::string count_of_events(std::uint64_t count) {
    return count_of(count, "event");
}

} // namespace feedlog::tools
