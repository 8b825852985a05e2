#include "store/opening.hpp"

#include "internal/forking.hpp"
#include "storage/keys.hpp"
#include "storage/new_file.hpp"
#include "storage/record.hpp"

#include <condition_variable>
#include <map>

namespace feedlog {

namespace {

struct OpenFile {
    DataFile file;
    std::optional<Store> store{};
    std::size_t handles = 1;
};

/// A forked child inherits the registry, but not the threads and locks that go with its entries.
using OpenFileKey = std::pair<ProcessId, FileIdentity>;

/// A file that is being opened or closed has a null entry. That work runs outside the mutex, since
/// it waits for other processes and for callbacks.
struct Registry {
    /// A forked child must not count its parent's waiters.
    Registry() {
        ::pthread_atfork(nullptr, nullptr,
                         [] { std::construct_at(&process_wide<Registry>().finished); });
    }

    std::mutex& mutex = process_mutex<Registry>();
    std::condition_variable finished;
    std::map<OpenFileKey, std::unique_ptr<OpenFile>> files;

    /// Ends the opening or closing of a file.
    void finish(const OpenFileKey& key, std::unique_ptr<OpenFile> opened) {
        const std::scoped_lock lock{mutex};
        if (opened) {
            files[key] = std::move(opened);
        } else {
            files.erase(key);
        }
        finished.notify_all();
    }
};

Registry& registry() {
    return process_wide<Registry>();
}

void create_if_missing(const std::filesystem::path& path, Durability durability) {
    if (identity_of(path)) {
        return;
    }
    NewFile file{path};
    file.start(0);
    save(file.transaction(), keys::file, FileRecord::fresh(durability));
    save(file.transaction(), keys::counters, Counters{});
    // If another process was quicker, its file serves as well.
    std::ignore = file.publish();
}

void apply_options(Store& store, const OpenOptions& options, bool only_handle) {
    const auto& path = store.file().path();
    Environment& environment = store.environment();
    if (options.access != Access::read && !environment.writable()) {
        throw file_failure(ErrorCode::read_only, path, "is already open here, for reading only");
    }
    if (options.access == Access::read) {
        return;
    }
    const FileRecord record = environment.file_record();
    const Durability durability = options.durability.value_or(record.durability);
    if (durability != record.durability && (!only_handle || store.file().has_other_openers())) {
        throw file_failure(ErrorCode::busy, path,
                           "is open elsewhere with durability " +
                               std::string{to_string(record.durability)} +
                               ", which can change only while nobody else has it open");
    }
    if (durability == record.durability && record.version == format_version) {
        return;
    }
    // The first handle has this lock already.
    std::optional<DataFile::OpenLock> open_lock;
    if (!only_handle) {
        open_lock.emplace(store.file());
    }
    if (store.file().has_other_openers()) {
        throw file_failure(
            ErrorCode::busy, path,
            "has the format of release 0.1, and is open in another process. Stop that "
            "process, and the next writer upgrades the file");
    }
    environment.convert(durability);
}

/// Returns nothing if the file was swapped for another while we waited for its open lock.
std::unique_ptr<OpenFile> try_open(DataFile file, const OpenOptions& options) {
    auto opened = std::make_unique<OpenFile>(std::move(file));
    const DataFile::OpenLock open_lock{opened->file};
    if (!opened->file.is_at_path()) {
        return nullptr;
    }
    check_is_log(opened->file);
    try {
        opened->store.emplace(opened->file, options.access != Access::read);
        apply_options(*opened->store, options, true);
    } catch (...) {
        opened->store.reset();
        throw;
    }
    return opened;
}

void release(const OpenFileKey& key) {
    if (key.first != this_process()) {
        return;
    }
    std::unique_lock lock{registry().mutex};
    auto& entry = registry().files.at(key);
    if (--entry->handles > 0) {
        return;
    }
    const auto opened = std::move(entry);
    lock.unlock();
    try {
        const DataFile::OpenLock open_lock{opened->file};
        opened->store.reset();
    } catch (const Error&) {
        // A process that has stalled with the lock must not keep this one from closing.
        opened->store.reset();
    }
    registry().finish(key, nullptr);
}

/// Counts a handle to the file's store. Returns nothing if the file was swapped meanwhile.
Store* acquire(const OpenFileKey& key, DataFile file, const OpenOptions& options) {
    std::unique_lock lock{registry().mutex};
    auto& files = registry().files;
    registry().finished.wait(lock, [&] { return !files.contains(key) || files.at(key); });
    if (const auto& shared = files[key]) {
        apply_options(*shared->store, options, false);
        ++shared->handles;
        return &*shared->store;
    }
    lock.unlock();
    try {
        auto opened = try_open(std::move(file), options);
        Store* const store = opened ? &*opened->store : nullptr;
        registry().finish(key, std::move(opened));
        return store;
    } catch (...) {
        registry().finish(key, nullptr);
        throw;
    }
}

} // namespace

std::shared_ptr<Store> open_store(const std::filesystem::path& path, const OpenOptions& options) {
    occupy_standard_descriptors();
    const auto resolved = resolve(path);
    if (options.access == Access::create) {
        create_if_missing(resolved, options.durability.value_or(Durability::disk));
    }
    std::shared_ptr<Store> store;
    while (!store) {
        DataFile file{resolved, options.access != Access::read};
        const OpenFileKey key{this_process(), file.descriptor().identity()};
        if (Store* const acquired = acquire(key, std::move(file), options)) {
            store = {acquired, [key](Store*) { release(key); }};
        }
    }
    if (options.access != Access::read &&
        store->environment().file_record().durability == Durability::disk) {
        // Whoever created or copied the file may not have synced its name.
        sync_directory_of(resolved);
    }
    return store;
}

} // namespace feedlog
