#pragma once

#include "base/signal.hpp"
#include "storage/data_file.hpp"
#include "storage/journal.hpp"
#include "storage/write_lock.hpp"

#include <filesystem>
#include <memory>
#include <optional>

namespace feedlog {

/// What the processes that have a file open tell each other.
struct Signals {
    Signal commit; ///< A feed has a new tip, or was dropped.

    /// Upkeep or a delivery is due earlier than it was, or a subscription changed.
    Signal work_due;

    /// How many processes listen to `commit`. One that was killed stays counted, which costs a
    /// system call for each commit and nothing else.
    std::atomic<std::uint32_t> listeners;

    Signal leases; ///< A lease was released, or expires earlier than it did.

    JournalState journal;
    WriteLockState writer;

    std::atomic<std::uint32_t> punches; ///< Rises whenever holes are punched in the data file.

    /// Rises when a process meets damage that is new to it.
    std::atomic<std::uint32_t> damage_met;
};

/// LMDB's `-lock` file, made and checked before LMDB opens it. Its last bytes, which LMDB ignores,
/// carry our signals. Construct and destroy it while holding the data file's `OpenLock`.
class LockFile {
public:
    /// Throws `busy` unless this process can safely share `data` with its other openers.
    LockFile(const DataFile& data, bool must_write);
    LockFile(const LockFile&) = delete;
    LockFile& operator=(const LockFile&) = delete;
    ~LockFile();

    /// False for a reader that may not write the lock file. Writers are then kept out altogether.
    bool usable() const { return identity_.has_value(); }

    /// False once the path has been deleted or leads to another file.
    bool is_at_path() const { return !usable() || identity_of(path_) == identity_; }

    Signals& signals() const { return *signals_; }

    /// Call this once the data file has proved to be a log. Otherwise a lock file that was created
    /// for it is removed again.
    void keep() { remove_at_close_ = false; }

private:
    Descriptor open_or_create();
    void join(bool must_write);
    void leave() noexcept;
    void map_signals(const Descriptor& descriptor);
    void declare_traits() const;

    const DataFile& data_;
    std::filesystem::path path_;
    std::optional<FileIdentity> identity_;
    std::shared_ptr<Signals> signals_ = std::make_shared<Signals>();
    bool remove_at_close_ = false;
};

} // namespace feedlog
