#include "commands/commands.hpp"
#include "console/output.hpp"
#include "flags/log_address.hpp"
#include "flags/values.hpp"
#include "process/stop_signals.hpp"

#include <feedlog/http/server.hpp>
#include <feedlog/text.hpp>
#include <feedlog/units.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

namespace feedlog::tools {
namespace {

struct ServeFlags {
    std::string file;
    std::vector<std::string> feeds;
    std::string log_format = "text";
    OpenOptions open;
    http::ServerOptions server;
};

/// Writes the server's log lines to standard error.
struct Logger {
    bool json = false;

    void write(std::string_view level, std::string_view message) const {
        const std::string time = format_time(system_time());
        const boost::json::object entry{
            {"time", time}, {"level", std::string{level}}, {"message", printable(message)}};
        print_message(json ? boost::json::serialize(entry)
                           : fmt::format("{} {} {}", time, level, message));
    }
};

/// Raises the descriptor limit as far as it goes, and returns how many connections it allows. Some
/// descriptors are kept back for the log, and for telling further clients to come back later.
std::size_t raise_descriptor_limit() {
    constexpr rlim_t kept_back = 128;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    if (const rlimit raised{limit.rlim_max, limit.rlim_max};
        ::setrlimit(RLIMIT_NOFILE, &raised) == 0) {
        limit = raised;
    }
    return limit.rlim_cur - std::min(kept_back, limit.rlim_cur / 2);
}

/// By default glibc raises its mmap and trim thresholds after each large body, and then keeps up to
/// 64 MiB for each thread. These fixed values still let it reuse the memory of a full batch.
void limit_spare_memory() {
    // NOLINTBEGIN(concurrency-mt-unsafe): no thread has started yet.
    ::mallopt(M_MMAP_THRESHOLD, 5 << 20);
    ::mallopt(M_TRIM_THRESHOLD, 8 << 20);
    // NOLINTEND(concurrency-mt-unsafe)
}

/// While it waits, it returns free pages to the system. glibc keeps free pages that lie below one
/// in use, so the memory of clients that have left would otherwise count against a limit forever.
int await_signal(const sigset_t& signals) {
    constexpr timespec interval{.tv_sec = 2, .tv_nsec = 0};
    int signal = 0;
    while ((signal = ::sigtimedwait(&signals, nullptr, &interval)) < 0) {
        ::malloc_trim(0);
    }
    return signal;
}

/// SIGHUP reloads the TLS certificate. Without TLS it keeps its default action and ends the server.
sigset_t block_signals(const http::ServerOptions& options) {
    sigset_t signals = block_stop_signals();
    if (!options.tls_cert.empty()) {
        sigaddset(&signals, SIGHUP);
        ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    }
    return signals;
}

void reload(http::Server& server, const Logger& logger) {
    try {
        server.reload();
        logger.write("info", "read the certificate again");
    } catch (const Error& error) {
        logger.write("error", std::string{"the certificate stays as it was: "} + error.what());
    }
}

void serve(ServeFlags& flags) {
    flags.server.check();
    if (flags.server.read_only) {
        require_usage(flags.feeds.empty(), "--feed creates a feed, which --read-only forbids");
        flags.open.access = Access::read;
    }
    const Logger logger{.json = flags.log_format == "json"};
    flags.server.on_error = [logger](std::string_view message) { logger.write("error", message); };
    flags.open.on_upkeep_error = [logger](const Error& error) {
        logger.write("error", std::string{"upkeep: "} + error.what());
    };
    flags.open.on_warning = [logger](std::string_view message) {
        logger.write("warning", message);
    };
    flags.server.max_connections = std::min(flags.server.max_connections, raise_descriptor_limit());
    limit_spare_memory();
    const sigset_t signals = block_signals(flags.server);

    // An address that cannot be used must not leave a new, empty log behind.
    if (std::error_code unknown; !std::filesystem::exists(flags.file, unknown)) {
        flags.server.check_without_tokens();
    }
    flags.server.check_address();
    flags.open.background_check = true;
    const Log log = Log::open(flags.file, flags.open);
    for (const std::string& name : flags.feeds) {
        log.feed(name).create();
    }
    http::Server server{log, flags.server};
    const LogInfo info = log.info();
    logger.write("info", fmt::format("serving {} with durability {}{}", log.path().string(),
                                     to_string(info.durability),
                                     info.max_file_bytes
                                         ? " and a cap of " + format_size(*info.max_file_bytes)
                                         : ""));
    print("listening on " + server.url() + '\n');

    while (await_signal(signals) == SIGHUP) {
        reload(server, logger);
    }
    logger.write("info", "stopping");
}

std::vector<Parameter> parameters(ServeFlags& flags) {
    http::ServerOptions& server = flags.server;
    return {
        local_file_operand(flags.file),
        {"--listen", "ADDRESS", "HOST:PORT (default 127.0.0.1:7420; port 0 picks one) or unix:PATH",
         into(server.listen, parse_text)},
        {"--tls-cert", "FILE", "Speak TLS with this PEM certificate. SIGHUP reads it again",
         into(server.tls_cert, parse_text)},
        {"--tls-key", "FILE", "The certificate's key", into(server.tls_key, parse_text)},
        {"--feed", "NAME", "Create this feed if it is missing. May be repeated",
         each_into(flags.feeds, parse_feed_name), Occurs::repeatedly},
        {"--durability", "disk|process", "Survive a power cut (a new log does), or only a kill",
         into(flags.open.durability, parse_durability)},
        {"--source", "URI", "The source of events that have none",
         into(flags.open.source, parse_text)},
        {"--max-file-size", "SIZE", "Cap the log's size, such as 2GiB",
         into(flags.open.max_file_bytes, parse_size)},
        {"--cache-max-age", "DURATION", "How long a full batch may be cached (default 365d)",
         into(server.cache_max_age, parse_duration)},
        {"--public-cache", "", "Let shared caches keep full batches that need no token",
         into(server.public_cache, parse_switch)},
        {"--read-only", "", "Refuse every change, and open the log for reading only",
         into(server.read_only, parse_switch)},
        {"--public-read", "FEED", "Let anyone read this feed's events. May be repeated",
         each_into(server.public_read, parse_feed_name), Occurs::repeatedly},
        {"--cors", "ORIGIN", "Let pages of this origin use the server. May be repeated",
         each_into(server.cors, parse_text), Occurs::repeatedly},
        {"--tokens-file", "FILE.json", "Further tokens, read again when the file changes",
         into(server.tokens_file, parse_text)},
        {"--require-auth", "", "Ask for tokens even if the log never had one",
         into(server.require_auth, parse_switch)},
        {"--no-auth", "", "Serve anyone who can connect, also beyond loopback",
         into(server.no_auth, parse_switch)},
        {"--threads", "N", "Threads that serve connections (default 1)",
         into(server.threads, parse_count)},
        {"--log-format", "text|json", "The form of log lines (default text)",
         into(flags.log_format, one_of({"text", "json"}))},
        {"--max-event-size", "SIZE", "The largest event (default 1MiB)",
         into(server.max_event_bytes, parse_positive_size)},
        {"--max-request-size", "SIZE", "The largest request body (default 16MiB)",
         into(server.max_request_bytes, parse_positive_size)},
        {"--max-connections", "N", "The most open connections (default 20000)",
         into(server.max_connections, parse_count)},
    };
}

} // namespace

Command serve_command() {
    const auto flags = std::make_shared<ServeFlags>();
    return {.name = "serve",
            .summary = "Serve a log over HTTP",
            .example = "feedlog serve shop.feedlog --feed orders",
            .parameters = parameters(*flags),
            .configurable = true,
            .run = [flags] { serve(*flags); }};
}

} // namespace feedlog::tools
