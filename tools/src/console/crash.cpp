#include "console/crash.hpp"

#include <unistd.h>

#include <csignal>
#include <string_view>
#include <tuple>

namespace feedlog::tools {

void report_crashes() {
    std::signal(SIGBUS, [](int) {
        constexpr std::string_view message =
            "feedlog: a part of the file cannot be read, so it is damaged: run `feedlog verify`\n";
        std::ignore = ::write(STDERR_FILENO, message.data(), message.size());
        ::_exit(1);
    });
}

} // namespace feedlog::tools
