#include "flags/log_address.hpp"

#include "console/output.hpp"
#include "flags/values.hpp"

#include <feedlog/text.hpp>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace feedlog::tools {
namespace {

constexpr std::size_t most_listed = 10;

/// What follows a URL's host and comes before its query, with no slash at the end.
std::string_view path_of(std::string_view url) {
    url = url.substr(0, url.find_first_of("?#"));
    url.remove_prefix(url.find("//") + 2);
    url.remove_prefix(std::min(url.find('/'), url.size()));
    return url.substr(0, url.find_last_not_of('/') + 1);
}

template <typename AnyLog>
std::string only_feed_of(const AnyLog& log) {
    const auto feeds = log.feeds({.limit = most_listed + 1});
    if (feeds.empty()) {
        throw Error{ErrorCode::not_found, "the log holds no feed"};
    }
    if (feeds.size() == 1) {
        return feeds.front().name;
    }
    std::string message = "the log holds several feeds, so name one: " + quote(feeds[0].name);
    for (std::size_t index = 1; index < feeds.size(); ++index) {
        message += ", " + (index < most_listed ? quote(feeds[index].name) : "...");
    }
    throw Error{ErrorCode::invalid_argument, message};
}

/// A mistyped URL must not become a new file. It may hold a password, so the message does not
/// quote it.
void check_not_meant_as_url(const std::string& path) {
    const std::string_view start = std::string_view{path}.substr(0, path.find('/'));
    const std::size_t colon = start.rfind(':');
    const bool has_port =
        colon != std::string_view::npos &&
        start.find_first_not_of("0123456789", colon + 1) == std::string_view::npos;
    require_usage(!(has_port || path == "-") || std::filesystem::exists(path),
                  "start a URL with http:// or https://, and the name of such a file with ./");
}

std::string parse_local_path(const std::string& text) {
    require_usage(!http::is_url(text), "this command needs the file itself, not a URL");
    return text;
}

/// The command and the delivery thread can hit the same failure, so a repeat is not printed.
void warn_of_delivery(const Error& error) {
    static std::mutex mutex;
    static std::string last;
    const std::scoped_lock lock{mutex};
    if (std::exchange(last, error.what()) != error.what()) {
        warn(error.what());
    }
}

} // namespace

bool is_feed_url(const std::string& text) {
    if (!http::is_url(text)) {
        return false;
    }
    const std::string_view path = path_of(text);
    return path.substr(0, path.rfind('/')).ends_with("/feeds");
}

Log open_log(const std::string& path, Access access) {
    check_not_meant_as_url(path);
    return Log::open(path, {.access = access, .upkeep = false, .on_warning = warn});
}

Log open_delivering_log(const std::string& path, Access access) {
    check_not_meant_as_url(path);
    Log log = Log::open(path, {.access = access,
                               .upkeep = false,
                               .deliver = true,
                               .on_upkeep_error = warn_of_delivery,
                               .on_warning = warn});
    deliver_due(log);
    return log;
}

void deliver_due(const Log& log) {
    try {
        log.deliver();
    } catch (const Error& error) {
        warn_of_delivery(error);
    }
}

Parameter local_file_operand(std::string& path) {
    return {"FILE", "", "The log", into(path, parse_local_path), Occurs::once};
}

std::string parse_new_file(const std::string& text) {
    require_usage(text != "-" && !http::is_url(text), "give the name of a new file");
    return text;
}

Access LogAddress::access_for(bool dry_run) const {
    require_usage(!dry_run || !is_remote(), "--dry-run needs the file itself, not a URL");
    return dry_run ? Access::read : Access::write;
}

std::vector<Parameter> LogAddress::log_parameters() {
    return {
        {"FILE", "", "The log, or a server's URL", into(location, parse_text), Occurs::once},
        {"--token", "TOKEN", "The server's token (default: the variable FEEDLOG_TOKEN)",
         into(remote.token, parse_text), Occurs::at_most_once, "With a URL"},
        {"--ca-cert", "FILE.pem", "The authorities to trust, in place of the system's",
         into(remote.ca_cert, parse_text), Occurs::at_most_once, "With a URL"},
    };
}

std::vector<Parameter> LogAddress::parameters(Occurs feed_occurs) {
    auto all = log_parameters();
    all.front().help = "The log, a server's URL, or a feed's URL in place of FILE FEED";
    all.push_back({"FEED", "", "The feed", into(feed, parse_feed_name), feed_occurs});
    return all;
}

http::RemoteOptions LogAddress::remote_options() const {
    http::RemoteOptions options = remote;
    if (const char* const token = ::secure_getenv("FEEDLOG_TOKEN");
        token && options.token.empty()) {
        options.token = token;
    }
    return options;
}

const std::string& LogAddress::server_url() const {
    require_usage(!is_feed_url(location), "give the server's URL, not a feed's");
    return location;
}

Feed LogAddress::feed_in(const Log& log) const {
    return log.feed(feed ? *feed : only_feed_of(log));
}

http::RemoteFeed LogAddress::remote_feed() const {
    // Another kind of server may have its feed at any path.
    if (!feed && (!path_of(location).empty() || location.find('?') != std::string::npos)) {
        return http::RemoteFeed{location, remote_options()};
    }
    const http::RemoteLog log = remote_log();
    return log.feed(feed ? *feed : only_feed_of(log));
}

} // namespace feedlog::tools
