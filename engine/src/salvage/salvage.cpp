#include "maintenance/verifier.hpp"
#include "salvage/staging.hpp"
#include "storage/keys.hpp"
#include "store/open_log.hpp"
#include "store/opening.hpp"
#include "tables/lookup.hpp"
#include "tables/subscription_records.hpp"

namespace feedlog {

namespace {

/// A damaged file, kept from changing under a salvage. If nobody has it open, nobody can open it.
/// Otherwise a snapshot keeps the pages of one commit in place.
class HeldFile {
public:
    explicit HeldFile(const std::filesystem::path& path) : file_{resolve(path), false} {
        lock_.emplace(file_);
        if (file_.has_other_openers()) {
            lock_.reset();
            pin(path);
        }
        if (const std::uint64_t size = file_.descriptor().size(); size > 0) {
            map_ = FileMap{file_, size};
            map_.blank_unreadable_blocks();
        }
    }

    const DataFile& file() const { return file_; }
    std::string_view bytes() const { return map_.bytes(); }

    const std::optional<PinnedCommit>& pinned() const { return pinned_; }

    /// About how much a copy of all records takes.
    std::uint64_t live_bytes() const {
        const std::uint64_t on_disk =
            std::min<std::uint64_t>(file_.descriptor().disk_bytes(), bytes().size());
        const auto header = HeaderPages{bytes()}.newest();
        return header ? std::min(on_disk / header->page_bytes(), header->records.pages()) *
                            header->page_bytes()
                      : on_disk;
    }

private:
    /// Where no snapshot can begin, no commit can either.
    void pin(const std::filesystem::path& path) try {
        store_ = open_store(path, {.access = Access::read});
        std::optional<Error> journal_damage;
        snapshot_.emplace(store_->environment().long_read(journal_damage));
        pinned_ = {snapshot_->tree().stored()->header(), snapshot_->overlay(),
                   journal_damage.has_value()};
    } catch (const Error& error) {
        if (error.code() != ErrorCode::damaged && error.code() != ErrorCode::unsupported_format) {
            throw;
        }
    }

    const DataFile file_;
    std::optional<DataFile::OpenLock> lock_;
    std::shared_ptr<Store> store_;
    std::optional<Txn> snapshot_;
    std::optional<PinnedCommit> pinned_;
    FileMap map_;
};

/// Throws for a later format, and unless some record is one of feedlog's.
void check_is_salvageable(const Txn& staged, const std::filesystem::path& path) {
    if (const auto record = find_unchecked(staged, keys::file); record && unseal(*record)) {
        FileRecord::read(staged, path);
    }
    bool has_sound_record = false;
    staged.walk("",
                [&](Record record) { return !(has_sound_record = unseal(record).has_value()); });
    if (!has_sound_record) {
        throw file_failure(ErrorCode::unsupported_format, path,
                           "is not a feedlog file, or has no record left");
    }
}

/// Gives the readers of these feeds a gap. A mirror needs none, since it fetches its events again.
void mark_lost_ends(const std::filesystem::path& salvaged, const std::set<std::uint64_t>& numbers) {
    const OpenLog log{salvaged, {.access = Access::write}, nullptr};
    log.write([&, now = log.now()](WriteContext& write) {
        std::vector<std::string> feeds;
        walk_prefix(
            write.transaction(), keys::marker_table, keys::marker_table, [&](Record record) {
                if (TipMarker marker = TipMarker::decode(record); numbers.contains(marker.number)) {
                    feeds.push_back(std::move(marker.name));
                }
                return true;
            });
        for (const std::string& feed : feeds) {
            if (!is_mirror(write.transaction(), feed)) {
                FeedEditor& editor = write.edit(feed);
                editor.lose_through(write.mint(editor, now), now);
            }
        }
    });
}

} // namespace

Verdict salvage(const std::filesystem::path& path, const std::filesystem::path& destination,
                const Control& control) {
    occupy_standard_descriptors();
    Staged staged;
    Verdict copied;
    bool is_in_use = false;
    create_file(destination, [&](NewFile& copy) {
        NewFile staging{resolve(destination)};
        {
            const HeldFile damaged{path};
            const ProgressReporter progress{control};
            progress.expect(damaged.live_bytes());
            staging.start(2 * damaged.live_bytes());
            staged = stage_remains(damaged.bytes(), damaged.pinned(), staging, progress);
            is_in_use = damaged.pinned().has_value();
            check_is_salvageable(staging.transaction(), damaged.file().path());
        }
        copy.start(staging.transaction().live_bytes());
        copied = verify_records(staging.transaction(), {.copy = &copy}, control);
    });
    if (!staged.open_ended.empty()) {
        mark_lost_ends(destination, staged.open_ended);
    }
    Verdict& verdict = staged.verdict;
    verdict.feeds = copied.feeds;
    verdict.events = copied.events;
    verdict.damage.insert(verdict.damage.end(), copied.damage.begin(), copied.damage.end());
    if (verdict.damage.empty() && !verdict.notes.empty()) {
        verdict.damage.push_back({"a segment is damaged, and all of its events are recovered"});
    }
    if (is_in_use && !verdict.damage.empty()) {
        verdict.notes.emplace_back("the file is in use, so it was not scanned: stop its users, and "
                                   "a salvage may find more");
    }
    if (!verdict.damage.empty()) {
        verdict.notes.emplace_back("repeat in the copy any erasure that has failed");
    }
    return std::move(verdict);
}

} // namespace feedlog
