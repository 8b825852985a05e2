#include "maintenance/file_check.hpp"
#include "maintenance/verifier.hpp"
#include "storage/page_audit.hpp"
#include "store/open_log.hpp"
#include "store/opening.hpp"
#include "tables/segment_ref.hpp"

#include <feedlog/files.hpp>

#include <unistd.h>

namespace feedlog {

namespace {

Verdict verify_log(Environment& environment, const VerifyOptions& options, const Control& control) {
    std::optional<Error> journal_damage;
    std::optional<Txn> snapshot = environment.long_read(journal_damage);
    const PageAudit audit{snapshot->tree().stored().value()};
    std::vector<Damage> damage = audit.damage();
    if (journal_damage) {
        add_once(damage, {journal_damage->what()});
    }
    // A copy gets a list of free pages of its own.
    if (options.strict && (journal_damage || audit.has_bad_pages() || audit.conflict())) {
        throw journal_damage.value_or(Error{ErrorCode::damaged, damage.front().message});
    }
    if (audit.has_bad_pages()) {
        const ProgressReporter progress{control};
        progress.expect(snapshot->live_bytes());
        snapshot.reset();
        return check_file(environment, [&](std::uint64_t bytes) { progress.advance(bytes); });
    }
    if (options.copy) {
        options.copy->start(snapshot->live_bytes());
    }
    Verdict verdict = verify_records(*snapshot, options, control);
    verdict.damage.insert(verdict.damage.end(), damage.begin(), damage.end());
    return verdict;
}

void copy_to(Environment& environment, const std::filesystem::path& destination,
             VerifyOptions options, const Control& control) {
    create_file(destination, [&](NewFile& copy) {
        options.copy = &copy;
        verify_log(environment, options, control);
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
    create_file(destination,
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
    check_is_log(file);
    NewFile copy{file.path()};
    copy.take_owner_and_mode_of(file.descriptor());
    {
        Environment environment{file, true, {[](const Damage&) {}, [](std::string_view) {}}};
        verify_log(environment,
                   {.copy = &copy, .strict = true, .keeps_subscriptions_running = true}, control);
    }
    copy.replace();
}

Verdict verify(const std::filesystem::path& path, const Control& control) {
    const auto store = open_store(path, {.access = Access::read});
    Verdict verdict = verify_log(store->environment(), {}, control);
    verdict.notes = store->take_mended();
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
