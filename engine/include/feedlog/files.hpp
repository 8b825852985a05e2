#pragma once

// Work on a log's file as a whole. Each call streams, in memory that does not grow with the number
// of events. A new file appears under its name only once it is whole and synced, has mode 0600, and
// never replaces another: a name that is taken throws `conflict`. Lack of room for it throws
// `no_space` before any copying.

#include <feedlog/log.hpp>
#include <feedlog/progress.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// Copies the log as it is now, while others go on writing. The copy is compact, holds no byte of
/// a removed event, and is the same log: it has the same UUID. Its
/// subscriptions are stopped. A reader that had got further in the original is `Batch::rewound` by
/// the copy. Throws `damaged` rather than copy damage.
void backup(const Log& log, const std::filesystem::path& destination, const Control& control = {});

/// As `backup`, for a copy that is to take the log's place: subscriptions that run there run in it.
void copy_to_replace(const Log& log, const std::filesystem::path& destination,
                     const Control& control = {});

/// Removes from a backup, which nobody has open, the events appended at `until` or later, and sets
/// cursors and groups back to fit. Their bytes stay in the file until it is copied. Returns a
/// warning for each consumer or group that starts again, or whose output may be among those events.
std::vector<std::string> cut_back(const std::filesystem::path& backup, Time until);

/// A backup to be read once, from a file that has no name and vanishes with this object.
class BackupStream {
public:
    /// Makes the whole copy, in `folder` or else beside the log.
    explicit BackupStream(const Log& log, const Control& control = {},
                          const std::filesystem::path& folder = {});
    BackupStream(BackupStream&&) noexcept;
    BackupStream& operator=(BackupStream&&) noexcept;
    ~BackupStream();

    std::uint64_t size() const;

    /// Fills the start of `buffer` with the next bytes, and returns how many: 0 at the end.
    std::size_t read(std::span<char> buffer);

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Makes a new file of a backup that comes from elsewhere. `fetch` hands it over piece by piece,
/// and throws if it is not whole.
void receive_backup(const std::filesystem::path& destination,
                    const std::function<void(const std::function<void(std::string_view)>&)>& fetch);

/// Returns the file's free space to the disk while others go on using it, after any compression
/// that is due. The file keeps its length, and needs no room for a copy. If an earlier read keeps
/// pages for over 10 s, it returns the others and throws `busy`.
void shrink(const Log& log, const Control& control = {});

/// Replaces the file with a backup of itself, which also makes it as short as it can be. Mode and
/// owner stay, and so do running subscriptions. A crash leaves the old file or the new one. Throws
/// `busy` if anyone has the log open, in this process too.
void shrink(const std::filesystem::path& path, const Control& control = {});

struct Verdict {
    std::uint64_t feeds = 0;
    std::uint64_t events = 0; ///< Those that are sound.
    std::vector<Damage> damage{};
    std::vector<std::string> notes{}; ///< What was mended or recovered, for a person.
};

/// The JSON object that `feedlog verify --json` prints.
std::string to_json(const Verdict& verdict);

/// Checks every page, checksum and invariant of a file, which may be in use. Damage that keeps it
/// from opening throws.
Verdict verify(const std::filesystem::path& path, const Control& control = {});

/// Mends what it can in place, while others go on using the log, and then verifies it. A damaged
/// segment keeps its intact events, and the others become a gap. Derived records are rebuilt.
Verdict repair(const Log& log, const Control& control = {});

/// Copies all that is left of a damaged file to a new log, even if the file does not open. There, a
/// reader that passes a range that was lost gets the gap signal. It takes room for two copies, and
/// about 200 bytes of memory for each segment. The damaged file is not changed.
Verdict salvage(const std::filesystem::path& path, const std::filesystem::path& destination,
                const Control& control = {});

/// A stored segment, for a look at the physical layout.
struct SegmentInfo {
    Id after{}; ///< It covers the ids in `(after, through]`.
    Id through{};
    std::uint64_t count = 0; ///< With trimmed events that it still holds.
    std::uint64_t stored_bytes = 0;
    bool lost = false; ///< It stands for events that were lost to damage.
};

/// Up to `limit` of a feed's segments, from the one that covers the ids just above `after`.
std::vector<SegmentInfo> segments(const Feed& feed, Id after = {}, std::size_t limit = 1000);

} // namespace feedlog
