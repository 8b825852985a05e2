#pragma once

// Most commands work on a file or on a server alike. `Feed` and `RemoteFeed` have the same member
// functions, as do `Log` and `RemoteLog`, so a command passes a generic lambda, which is called
// with whichever kind the operands name. A file stays open for as long as a handle to it exists.

#include "flags/command.hpp"

#include <feedlog/http/remote.hpp>
#include <feedlog/log.hpp>

#include <optional>
#include <string>
#include <vector>

namespace feedlog::tools {

/// Whether a URL ends in `/feeds/NAME`, so that it stands for both `FILE` and `FEED`.
bool is_feed_url(const std::string& text);

/// Opens a file for one command's work, with no upkeep in the background.
Log open_log(const std::string& path, Access access);

/// The same for a command that appends or consumes. It appends the scheduled events that are
/// due before it returns, and later ones from a background thread.
Log open_delivering_log(const std::string& path, Access access);

/// Appends the scheduled events that are due. If that fails, it warns and they stay scheduled.
void deliver_due(const Log& log);

/// The operand `FILE` of a command that cannot work through a server. It refuses a URL.
Parameter local_file_operand(std::string& path);

/// The name of a log that a command is to write.
std::string parse_new_file(const std::string& text);

/// What a command works on: `FILE FEED`, a server's URL and `FEED`, or a feed's URL.
struct LogAddress {
    std::string location;
    std::optional<std::string> feed;
    http::RemoteOptions remote;

    /// `FILE`, `--token` and `--ca-cert`. The parameters fill in this object.
    std::vector<Parameter> log_parameters();

    /// The same and `FEED`, which is required if it occurs `once`.
    std::vector<Parameter> parameters(Occurs feed_occurs);

    bool is_remote() const { return http::is_url(location); }
    bool names_feed() const { return feed || is_feed_url(location); }

    /// How to open the file for a change. A dry run only reads, and is refused with a URL.
    Access access_for(bool dry_run) const;

    /// `remote`, with `FEEDLOG_TOKEN` if there was no `--token`.
    http::RemoteOptions remote_options() const;

    /// `location`, for a command that needs a server's URL. A feed's URL throws.
    const std::string& server_url() const;

    http::RemoteLog remote_log() const { return http::RemoteLog{server_url(), remote_options()}; }

    /// The feed that is named, or else the only one there is.
    Feed feed_in(const Log& log) const;
    http::RemoteFeed remote_feed() const;

    /// Calls `work` with a `Feed` or a `RemoteFeed`.
    template <typename Work>
    auto with_feed(Access access, const Work& work) const {
        return is_remote() ? work(remote_feed()) : work(feed_in(open_log(location, access)));
    }

    /// Calls `work` with a `Log` and its `Feed`, or with a `RemoteLog` and its `RemoteFeed`.
    template <typename Work>
    auto with_log_and_feed(Access access, const Work& work) const {
        if (is_remote()) {
            const http::RemoteFeed found = remote_feed();
            return work(found.log(), found);
        }
        const Log log = open_log(location, access);
        return work(log, feed_in(log));
    }
};

} // namespace feedlog::tools
