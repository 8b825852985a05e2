#include "maintenance/verifier.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "store/open_log.hpp"
#include "store/opening.hpp"
#include "tables/segment_ref.hpp"

#include <feedlog/files.hpp>

#include <unistd.h>

namespace feedlog {

namespace {

Error name_taken(const std::filesystem::path& path) {
    return file_failure(ErrorCode::conflict, path,
                        "already exists: remove it or choose another name");
}

Verdict verify_log(Environment& environment, const VerifyOptions& options, const Control& control) {
    std::optional<Error> journal_damage;
    const Txn snapshot = environment.long_read(journal_damage);
    const auto& damage = environment.header_damage() ? environment.header_damage() : journal_damage;
    if (damage && options.strict) {
        throw Error{*damage};
    }
    if (options.copy) {
        options.copy->start(snapshot.live_bytes());
    }
    Verdict verdict = verify_records(snapshot, options, control);
    if (damage) {
        verdict.damage.push_back({damage->what()});
    }
    return verdict;
}

void create(const std::filesystem::path& destination, const std::function<void(NewFile&)>& fill) {
    const auto path = resolve(destination);
    if (identity_of(path)) {
        throw name_taken(path);
    }
    NewFile copy{path};
    fill(copy);
    if (!copy.publish()) {
        throw name_taken(path);
    }
}

Verdict copy_to(Environment& environment, const std::filesystem::path& destination,
                VerifyOptions options, const Control& control) {
    Verdict verdict;
    create(destination, [&](NewFile& copy) {
        options.copy = &copy;
        verdict = verify_log(environment, options, control);
    });
    return verdict;
}

/// Nothing says which feeds the lost commits had appended to, so the readers of each get a gap. A
/// mirror needs none, since it fetches its events again.
void mark_lost_commits(const std::filesystem::path& salvaged) {
    const OpenLog log{salvaged, {.access = Access::write}, nullptr};
    log.write([now = log.now()](WriteContext& write) {
        std::vector<std::string> feeds;
        write.transaction().walk(keys::marker_table, [&](Record record) {
            const bool is_marker = record.key.starts_with(keys::marker_table);
            if (is_marker) {
                feeds.emplace_back(record.key.substr(keys::marker_table.size()));
            }
            return is_marker;
        });
        for (const std::string& feed : feeds) {
            if (!find_record(write.transaction(), keys::mirror(feed))) {
                FeedEditor& editor = write.edit(feed);
                editor.lose_through(write.mint(editor, now), now);
            }
        }
    });
}

} // namespace

void backup(const Log& log, const std::filesystem::path& destination, const Control& control) {
    copy_to(OpenLog::of(log).store().environment(), destination,
            {.strict = true, .is_backup = true}, control);
}

void copy_to_replace(const Log& log, const std::filesystem::path& destination,
                     const Control& control) {
    copy_to(OpenLog::of(log).store().environment(), destination,
            {.strict = true, .keeps_subscriptions_running = true, .is_backup = true}, control);
}

struct BackupStream::State {
    Descriptor file;
};

BackupStream::BackupStream(const Log& log, const Control& control,
                           const std::filesystem::path& folder) {
    NewFile copy{folder.empty() ? log.path() : resolve(folder) / log.path().filename()};
    verify_log(OpenLog::of(log).store().environment(),
               {.copy = &copy, .strict = true, .is_backup = true}, control);
    state_ = std::make_unique<State>(copy.keep_nameless());
}

BackupStream::BackupStream(BackupStream&&) noexcept = default;
BackupStream& BackupStream::operator=(BackupStream&&) noexcept = default;
BackupStream::~BackupStream() = default;

std::uint64_t BackupStream::size() const {
    return state_->file.size();
}

std::size_t BackupStream::read(std::span<char> buffer) {
    const ssize_t size = ::read(state_->file.get(), buffer.data(), buffer.size());
    if (size < 0) {
        throw system_failure(errno, "read", "the backup");
    }
    return static_cast<std::size_t>(size);
}

void receive_backup(
    const std::filesystem::path& destination,
    const std::function<void(const std::function<void(std::string_view)>&)>& fetch) {
    create(destination,
           [&](NewFile& copy) { fetch([&](std::string_view piece) { copy.append(piece); }); });
}

void shrink(const std::filesystem::path& path, const Control& control) {
    occupy_standard_descriptors();
    const DataFile file{resolve(path), true};
    // A process that waits for this lock meanwhile finds, once it has it, that the path has a new
    // file.
    const DataFile::OpenLock open_lock{file};
    if (file.has_other_openers() || !file.is_at_path()) {
        throw file_failure(ErrorCode::busy, file.path(),
                           "is in use, and can be shrunk only while nobody has it open");
    }
    if (std::error_code ignored; std::filesystem::hard_link_count(file.path(), ignored) > 1) {
        throw file_failure(
            ErrorCode::conflict, file.path(),
            "has another hard link, which would keep the old bytes: remove that first");
    }
    file.check_header();
    NewFile copy{file.path()};
    copy.take_owner_and_mode_of(file.descriptor());
    {
        Environment environment{file, true};
        verify_log(environment,
                   {.copy = &copy, .strict = true, .keeps_subscriptions_running = true}, control);
    }
    copy.replace();
}

Verdict verify(const std::filesystem::path& path, const Control& control) {
    return verify_log(open_store(path, {.access = Access::read})->environment(), {}, control);
}

Verdict salvage(const std::filesystem::path& path, const std::filesystem::path& destination,
                const Control& control) {
    const auto store = open_store(path, {.access = Access::read});
    std::optional<Error> journal_damage;
    store->environment().long_read(journal_damage);
    Verdict verdict = copy_to(store->environment(), destination, {}, control);
    if (journal_damage) {
        mark_lost_commits(destination);
    }
    return verdict;
}

std::vector<SegmentInfo> segments(const Feed& feed, Id after, std::size_t limit) {
    const Txn transaction = OpenLog::of(feed).read();
    const TipMarker marker = TipMarker::read(transaction, feed.name());
    std::vector<SegmentInfo> found;
    for (auto segment = SegmentRef::after(transaction, marker, after);
         segment && found.size() < limit; segment = segment->next()) {
        const SegmentHead& head = segment->head();
        found.push_back(
            {head.after, head.through, head.count, segment->stored_bytes(), head.is_lost()});
    }
    return found;
}

} // namespace feedlog
