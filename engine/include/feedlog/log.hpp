#pragma once

#include <feedlog/cursors.hpp>
#include <feedlog/error.hpp>
#include <feedlog/feed.hpp>
#include <feedlog/leases.hpp>
#include <feedlog/settings.hpp>
#include <feedlog/subscriptions.hpp>
#include <feedlog/tokens.hpp>
#include <feedlog/transaction.hpp>
#include <feedlog/units.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// What an acknowledged change survives. The mode belongs to the file.
enum class Durability {
    disk,    ///< A kill and a power cut.
    process, ///< A kill. A power cut may lose the latest commits, and leaves the file sound.
};

std::string_view to_string(Durability durability);

enum class Access {
    create, ///< Read and write, and create the file if it is missing.
    write,  ///< Read and write a file that exists.
    read,   ///< Read a file that exists. Every change throws `read_only`.
};

struct OpenOptions {
    Access access = Access::create;

    /// Sets the file's mode, which is `disk` for a new file. Changing it throws `busy` while anyone
    /// else has the file open.
    std::optional<Durability> durability{};

    /// Sets the file's size cap, as `Log::set_max_file_bytes` does.
    std::optional<std::uint64_t> max_file_bytes{};

    /// The `source` of events that have none. By default it is a URI unique to the file and feed.
    std::string source{};

    /// Whether a background thread does the upkeep of `Log::maintain`, whenever there is work.
    bool upkeep = true;

    /// Whether scheduled events enter their feeds as they fall due, on a thread that does nothing
    /// else. Opening then delivers the first few hundred overdue requests itself. By default this
    /// follows `upkeep`. Any number of openers may deliver, and one that only reads never does.
    std::optional<bool> deliver{};

    /// Told, on either thread and perhaps on both at once, when a step of upkeep or a delivery
    /// fails. The step is tried again later. It must not throw.
    std::function<void(const Error&)> on_upkeep_error{};

    Clock clock = system_time;

    /// Told of a step of the clock, which upkeep notices, when `max_age` removes all of a feed's
    /// events, and once of each piece of damage. It runs on any thread, and must not throw, block
    /// or use the log.
    std::function<void(std::string_view message)> on_warning{};

    /// Whether a background thread reads the whole file for `Log::damage`, at 10 MB a second. It
    /// does so after opening, once a day, and when any process has met damage.
    bool background_check = false;
};

/// One thing that is wrong with a file.
struct Damage {
    std::string message{}; ///< A complete description, for a person.
    std::string feed{};    ///< Empty if no one feed is affected.

    /// The events in `(after, through]` cannot be read. Unset if no event is lost.
    std::optional<Id> after{};
    std::optional<Id> through{};

    bool operator==(const Damage&) const = default;
};

/// The JSON object that `feedlog verify` and `feedlog info` print for it.
std::string to_json(const Damage& damage);

/// The file as a whole, at one moment.
struct LogInfo {
    std::uint32_t format_version = 0;
    std::string uuid{};
    Durability durability = Durability::disk;
    std::optional<std::uint64_t> max_file_bytes{};
    std::uint64_t file_bytes = 0;
    std::uint64_t free_bytes = 0;    ///< The part of the file that new events can use.
    std::uint64_t disk_bytes = 0;    ///< What it takes on its disk. Holes make that less.
    bool erasure_unfinished = false; ///< Bytes of erased events may still be in the file.
};

/// The JSON object that `feedlog info` prints for the file.
std::string to_json(const LogInfo& info);

/// A handle to a file of feeds. It is cheap to copy, and any thread may call it at any time. The
/// file closes with the last `Log`, `Feed` or `Watch` that came from it. Other handles and other
/// processes may have the file open too. In a forked child, a handle throws `invalid_argument`
/// and harms nothing: open the log again there.
class Log {
public:
    static Log open(const std::filesystem::path& path, OpenOptions options = {});

    /// A new log that is deleted when it closes, for tests. Its durability defaults to `process`.
    static Log temporary(OpenOptions options = {});

    /// A handle to the feed of this name, which need not exist yet. Only the name is checked.
    Feed feed(std::string_view name) const;

    /// One page of the feeds that exist.
    std::vector<FeedInfo> feeds(const ListOptions& options = {}) const;

    Leases leases() const;
    Subscriptions subscriptions() const;
    Cursors cursors() const;
    Tokens tokens() const;

    /// Makes all of a transaction's changes in one commit. If an `if_version` or an `if_tip` does
    /// not hold, it makes none and returns nothing.
    [[nodiscard]] std::optional<Committed> commit(const Transaction& transaction) const;

    /// The same. If it returns nothing, `refusal` says why.
    std::optional<Committed> commit(const Transaction& transaction, Refusal& refusal) const;

    LogInfo info() const;

    /// Up to 100 pieces of damage that this process or a writer has met. They stay listed until a
    /// repair or a background check no longer finds them.
    std::vector<Damage> damage() const;

    /// The file's absolute path, with links resolved.
    const std::filesystem::path& path() const noexcept;

    /// The time on the log's clock.
    Time now() const;

    /// Caps the file's size for every opener, or lifts the cap. At the cap, appends throw
    /// `no_space` while reads, trims, drops and cursor moves go on. The least cap is 256 KiB.
    void set_max_file_bytes(std::optional<std::uint64_t> bytes) const;

    /// Throws what an append would throw for want of room or of a working disk. It adds no event,
    /// but costs a commit.
    void check_writable() const;

    /// Appends the scheduled events that are due, and returns when more will be, if any is pending.
    /// A request that cannot enter stays, and holds up its own feed's later ones and no others.
    /// The first such failure is thrown at the end.
    std::optional<Time> deliver() const;

    /// Does `deliver`, and the upkeep that is due: retention, compaction, compression, unfinished
    /// erasures and expired leases. Returns when more will be due, if any is planned.
    std::optional<Time> maintain() const;

private:
    friend class OpenLog;
    explicit Log(std::shared_ptr<OpenLog> log);

    std::shared_ptr<OpenLog> log_;
};

} // namespace feedlog
