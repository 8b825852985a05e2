#pragma once

// Feeds, cursors and logs on a server. Each class is a cheap handle that any thread may call at any
// time, and that connects only when called. Handles that come from one another share connections.
//
// An error from a feedlog server throws the code that the same call throws on a file. There are
// three more: `unavailable` for a temporary failure, `denied` for a token or a certificate that is
// not accepted, and `bad_response` for a malformed response. No call is retried, and no redirect is
// followed. An append whose response is lost throws `outcome_unknown`.

#include <feedlog/cursors.hpp>
#include <feedlog/endpoint.hpp>
#include <feedlog/feed.hpp>
#include <feedlog/group.hpp>
#include <feedlog/log.hpp>
#include <feedlog/progress.hpp>
#include <feedlog/schedule.hpp>
#include <feedlog/settings.hpp>
#include <feedlog/units.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace feedlog::http {

struct RemoteOptions {
    /// Sent as `Authorization: Bearer`. Credentials in the URL win, and are sent as Basic.
    std::string token{};

    /// A PEM file with the authorities to trust, in place of the system's.
    std::filesystem::path ca_cert{};

    /// The timeout for each of connecting, sending and receiving the response. A read adds its wait
    /// to it. Work that grows with the feed (trim, erase, compact, backup) adds an hour.
    Duration timeout = std::chrono::seconds{30};

    /// A longer response throws `bad_response`. This does not limit a backup.
    std::size_t max_response_bytes = std::size_t{64} << 20;

    /// Sent with every request, in place of any that the URL or `token` would give.
    std::vector<std::pair<std::string, std::string>> headers{};
};

/// Whether the text starts with `http://` or `https://`, in any letter case.
bool is_url(std::string_view text);

class Resource;
class RemoteLog;

/// A group on a feedlog server. The calls do what those of `Group` do.
class RemoteGroup final : public Claimable {
public:
    const std::string& name() const noexcept { return name_; }

    void configure(const GroupSettings& settings = {}) const;
    GroupInfo info() const;
    bool remove() const;

    /// It waits for at most 30 s, and the server decides on the most bytes.
    Claim claim(const ClaimOptions& options) const override;

    bool ack(const ClaimReceipt& receipt) const override;
    std::optional<Nacked> nack(const ClaimReceipt& receipt,
                               const NackOptions& options) const override;
    bool extend(const ClaimReceipt& receipt, Duration lease) const override;
    bool release(const ClaimReceipt& receipt) const override;

    /// This machine's time.
    Time now() const override { return system_time(); }

    ParkedPage parked(const ParkedOptions& options = {}) const;
    std::uint64_t retry(const ParkedChoice& choice = {}) const;
    std::uint64_t discard(const ParkedChoice& choice) const;

private:
    friend class RemoteFeed;
    RemoteGroup(Resource resource, std::string name);

    std::shared_ptr<const Resource> resource_;
    std::string name_;
};

/// A feed at a URL. `read` works with any HTTP Feeds server. The other calls need a feedlog server,
/// and do what those of `Feed` do.
class RemoteFeed final : public Readable, public Appendable {
public:
    /// Parameters in the URL go with every request. Throws `invalid_argument` for a bad URL.
    explicit RemoteFeed(std::string_view url, const RemoteOptions& options = {});

    /// The last segment of the URL's path, decoded.
    const std::string& name() const noexcept { return name_; }
    FeedKey key() const override;

    /// The server of a URL that ends in `/feeds/NAME`. Throws `invalid_argument` for another.
    RemoteLog log() const;

    bool exists() const;
    void create() const;

    using Appendable::append;
    using Readable::read;

    /// The drafts go as one request, so more than the server takes in one throws `too_large`.
    AppendResult append(const Drafts& drafts, const AppendOptions& options) const override;

    /// A producer's owner is the token.
    std::optional<ProducerState> producer(const Producer& producer) const;
    bool forget(const Producer& producer) const;

    /// `in` goes by the server's clock. With a key, a call whose outcome is unknown can be repeated
    /// for as long as its time has not come.
    Scheduled schedule(const Drafts& drafts, const ScheduleOptions& options) const;
    Scheduled schedule(const NewEvent& event, const ScheduleOptions& options) const;

    /// A page holds at most 1000 requests.
    SchedulePage scheduled(const ListOptions& options = {}) const;
    bool cancel(std::string_view key) const;

    /// Only a feedlog server can start at the tip, `since` or `last`. With another, those throw
    /// `invalid_argument`. A stop ends a read that has no wait with `cancelled`.
    Batch read(const ReadOptions& options) const override;

    std::optional<Event> get(Id id) const;
    Id tip() const;
    FeedInfo info() const;
    RemoteGroup group(std::string_view name) const;
    std::vector<GroupInfo> groups(const ListOptions& options = {}) const;

    /// Settings that only a newer server knows stay as they are.
    void configure(const Settings& settings) const;
    Settings patch_settings(std::string_view json) const;

    /// A dry run of `trim` or `erase` reads the events to count them, and that of `erase` does not
    /// count scheduled events. A dry run of `compact` throws `invalid_argument`. A stop ends the
    /// wait for the response, but the server may still finish the work.
    std::uint64_t trim(const TrimOptions& options) const;
    std::uint64_t erase(const EraseOptions& options, const Control& control = {}) const;
    std::uint64_t compact(const CompactOptions& options = {}, const Control& control = {}) const;

    ErasurePage erasures(std::uint64_t after = 0, const std::stop_token& stop = {}) const;
    bool drop() const;

private:
    friend class RemoteLog;
    explicit RemoteFeed(Resource resource);

    std::shared_ptr<const Resource> resource_;
    std::string name_;
};

/// The cursors that a feedlog server keeps. The calls do what those of `Cursors` do, but only for
/// that server's own feeds: the key of another throws `invalid_argument`.
class RemoteCursors final : public CursorStore {
public:
    std::optional<Cursor> load(const FeedKey& feed, std::string_view name) const override;
    std::optional<Cursor> save(const FeedKey& feed, std::string_view name, const Position& position,
                               std::optional<std::uint64_t> if_version) const override;
    std::optional<Cursor> inspect(const FeedKey& feed, std::string_view name) const;
    std::vector<Cursor> list(const FeedKey& feed, const ListOptions& options = {}) const;
    bool remove(const FeedKey& feed, std::string_view name,
                std::optional<std::uint64_t> if_version = {}) const;

private:
    friend class RemoteLog;
    explicit RemoteCursors(std::shared_ptr<const Resource> server) : server_{std::move(server)} {}

    std::shared_ptr<const Resource> server_;
};

/// The log that a feedlog server serves.
class RemoteLog {
public:
    /// `url` is the server's, with a proxy's path prefix if there is one.
    explicit RemoteLog(std::string_view url, const RemoteOptions& options = {});

    /// The URL with no credentials.
    std::string url() const;

    RemoteFeed feed(std::string_view name) const;
    std::vector<FeedInfo> feeds(const ListOptions& options = {}) const;
    RemoteCursors cursors() const;

    /// As `Log::damage`, for the feeds that the token may read.
    std::vector<Damage> damage() const;

    /// Passes a backup to `write`, piece by piece. The backup is incomplete if this throws.
    void backup(const std::function<void(std::string_view)>& write,
                const Control& control = {}) const;

    /// What the server's file takes on its disk.
    struct Shrunk {
        std::uint64_t disk_bytes_before = 0;
        std::uint64_t disk_bytes_after = 0;
    };

    /// Has the server return its file's free space to the disk.
    Shrunk shrink(const Control& control = {}) const;

private:
    friend class RemoteFeed;
    explicit RemoteLog(Resource resource);

    std::shared_ptr<const Resource> resource_;
};

} // namespace feedlog::http
