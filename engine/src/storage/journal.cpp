#include "storage/journal.hpp"

#include "base/invariant.hpp"
#include "storage/keys.hpp"
#include "storage/page.hpp"
#include "storage/record.hpp"

#include <fmt/format.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace feedlog {

namespace {

constexpr std::uint64_t least_ring_bytes = 16 << 10;
constexpr std::uint64_t usual_ring_bytes = 64 << 10;

/// Writing more than this twice, to the ring and at the checkpoint, takes longer than a second
/// sync.
constexpr std::uint32_t largest_record_bytes = 128 << 10;

constexpr int end_bits = 24;
static_assert(largest_ring_bytes < std::uint64_t{1} << end_bits);

std::uint64_t to_published(std::uint64_t commit, std::uint32_t end) {
    return commit << end_bits | end;
}

/// The end of this commit's ring. If another commit's is published, this one's was still empty.
std::uint32_t end_in(std::uint64_t published, std::uint64_t commit) {
    const std::uint64_t end = published - to_published(commit, 0);
    return end >> end_bits == 0 ? static_cast<std::uint32_t>(end) : 0;
}

constexpr std::uint32_t in_doubt = 1U << 31;

/// The value of `required_commit` that bars all records after this commit.
std::uint32_t barred_after(std::uint64_t commit) {
    return static_cast<std::uint32_t>(commit + 1) & ~in_doubt;
}

std::uint64_t rings_value_bytes(std::uint64_t ring_bytes, std::uint64_t page_bytes) {
    return page_bytes - page_header_bytes + 2 * ring_bytes;
}

/// Nobody who appends events can know it, so no event's text can pass for a record.
std::uint64_t random_generation(std::uint64_t commit) {
    std::uint64_t generation = 0;
    if (::getentropy(&generation, sizeof generation) != 0) {
        throw system_failure(errno, "get random bytes for", "the journal");
    }
    return (generation & ~generation_commit_mask) | (commit & generation_commit_mask) |
           std::uint64_t{1} << 63;
}

/// Where the sound records at the start of a ring end. With `past_damage`, where the last sound
/// record anywhere in it ends.
std::uint32_t end_of_records(std::string_view ring, std::uint64_t generation, bool past_damage) {
    std::uint32_t last_end = 0;
    JournalRecord::find_all(ring, generation,
                            [&](const JournalRecord&, std::uint32_t start, std::uint32_t end) {
                                last_end = past_damage || start == last_end ? end : last_end;
                            });
    return last_end;
}

} // namespace

bool Journal::has_records(const Tree& snapshot, std::uint64_t published) {
    return end_in(published, snapshot.commit_number()) != 0;
}

bool Journal::has_record_in_doubt(std::uint64_t commit) const {
    return state_.required_commit == (barred_after(commit) | in_doubt);
}

std::uint32_t Journal::fitting_ring_bytes(std::uint64_t data_bytes,
                                          std::optional<std::uint64_t> cap) {
    const std::uint64_t bytes =
        std::bit_floor(std::min(std::clamp(data_bytes / 2, usual_ring_bytes, largest_ring_bytes),
                                cap.value_or(UINT64_MAX) / 32));
    return bytes < least_ring_bytes ? 0 : static_cast<std::uint32_t>(bytes);
}

Error Journal::damage(std::string_view problem) const {
    return noted_damage(
        file_failure(ErrorCode::damaged, file_.path(),
                     fmt::format("has a damaged journal: {}. {}", problem, salvage_advice))
            .what());
}

Journal::View Journal::locate(const Tree& tree, std::uint64_t commit) const {
    const StoredTree& stored = tree.stored().value();
    const auto value = tree.get(keys::generation);
    StoredTree::Cursor cursor{stored};
    cursor.descend(keys::rings);
    const auto rings = cursor.node();
    const bool has_rings = rings && rings->key == keys::rings && rings->overflow_page;
    if (!value && !has_rings) {
        return {.commit = commit};
    }
    if (!value || !unseal({keys::generation, *value})) {
        throw damage("the record of its generation is lost");
    }
    const auto record = decode<GenerationRecord>({keys::generation, *value});
    const std::uint64_t page_bytes = stored.header().page_bytes();
    // A wrong offset would have commits write over other records, so the leaf must confirm it.
    if (!has_rings || !record.is_of(commit) || record.ring_bytes > largest_ring_bytes ||
        rings->overflow_page != record.rings_page ||
        rings->value_bytes != rings_value_bytes(record.ring_bytes, page_bytes) ||
        record.rings_page + overflow_pages_for(rings->value_bytes, page_bytes) >
            stored.header().last_page + 1) {
        throw damage("its rings cannot be found");
    }
    return {commit, record.generation, record.rings_page, record.ring_offset(page_bytes),
            record.ring_bytes};
}

void Journal::recover(const Tree& snapshot, Durability durability) {
    const std::uint64_t commit = snapshot.commit_number();
    state_.published = to_published(commit, 0);
    // The ring may hold the remains of records that were cut off, which later ones must not join.
    state_.required_commit = barred_after(commit);

    const View view = locate(snapshot, commit);
    // Under `disk`, a record is written only once those before it are synced. So a bad record
    // before a sound one is damage, which every reader then runs into.
    const std::uint32_t end = end_of_records(file_.read(view.file_offset, view.ring_bytes),
                                             view.generation, durability == Durability::disk);
    // A file system that is read-only has nothing to sync, and may say so.
    if (end > 0 && ::fdatasync(file_.descriptor().get()) != 0 && errno != EROFS &&
        errno != EINVAL) {
        throw system_failure(errno, "sync", file_.path());
    }
    state_.published = to_published(commit, end);
}

/// Replays what is published and not yet in the view, and leaves the result on the transaction.
bool Journal::catch_up(Txn& transaction, View& view, std::uint64_t published) const {
    const std::uint32_t end = std::min(end_in(published, view.commit), view.ring_bytes);
    transaction.lay_over(view.overlay, SIZE_MAX);
    if (end <= view.end) {
        return true;
    }
    const std::string copy = file_.read(view.file_offset + view.end, end - view.end);
    for (std::string_view rest = copy; !rest.empty();) {
        const auto record = JournalRecord::decode(rest, {view.generation, view.end});
        if (!record && end_in(state_.published, view.commit) == 0) {
            return false;
        }
        if (!record) {
            throw damage(fmt::format("the commits from its byte {} on cannot be read", view.end));
        }
        record->apply(transaction);
        const std::uint32_t size = *JournalRecord::size_in(rest, view.generation);
        rest.remove_prefix(size);
        view.end += size;
        view.overlay = transaction.overlay();
        transaction.lay_over(view.overlay, SIZE_MAX);
    }
    return true;
}

bool Journal::load(Txn& snapshot, std::uint64_t published) {
    return load(snapshot, snapshot.tree().commit_number(), published, nullptr);
}

bool Journal::reload(Txn& snapshot, std::uint64_t published) const {
    View view = locate(snapshot.tree(), snapshot.tree().commit_number());
    return catch_up(snapshot, view, published);
}

/// Goes through the process's view. `copy` gets that view, unless it is null.
bool Journal::load(Txn& transaction, std::uint64_t commit, std::uint64_t published, View* copy) {
    const std::scoped_lock lock{mutex_};
    if (replayed_.commit != commit) {
        replayed_ = locate(transaction.tree(), commit);
    }
    const bool loaded = catch_up(transaction, replayed_, published);
    if (copy != nullptr) {
        *copy = replayed_;
    }
    return loaded;
}

void Journal::begin_write(Txn& transaction) {
    const std::uint64_t next_commit = transaction.tree().commit_number();
    // Nobody publishes while this thread has the write lock, so the records stay where they are.
    const bool loaded = load(transaction, next_commit - 1, published(), &writing_);
    FEEDLOG_ASSERT(loaded);
    // From here on, a reader of an earlier generation can tell why its ring has changed.
    state_.published = to_published(writing_.commit, writing_.end);
    const bool is_open = (state_.required_commit & ~in_doubt) != barred_after(writing_.commit);
    transaction.lay_over(
        writing_.overlay,
        is_open ? std::min(writing_.ring_bytes - writing_.end, largest_record_bytes) : 0);
    // Even a change that finds nothing to do has its result from the state without that record.
    if (has_record_in_doubt(writing_.commit)) {
        transaction.spill();
    }
}

bool Journal::append(const Txn& transaction, Durability durability) {
    FEEDLOG_ASSERT(!transaction.has_spilled());
    FieldWriter writer;
    JournalRecord::encode(transaction, {writing_.generation, writing_.end}, writer);
    const std::string_view record = writer.bytes();
    if (record.size() > writing_.ring_bytes - writing_.end) {
        return false;
    }
    // If this writer fails or dies before it publishes, the record may still be on the disk. The
    // next commit must then be a checkpoint, which ends the record's generation.
    state_.required_commit = barred_after(writing_.commit) | in_doubt;
    const int descriptor = file_.descriptor().get();
    errno = EIO; // A short write sets none.
    if (::pwrite(descriptor, record.data(), record.size(),
                 static_cast<off_t>(writing_.file_offset + writing_.end)) != std::ssize(record) ||
        (durability == Durability::disk && ::fdatasync(descriptor) != 0)) {
        throw RecordInDoubt{system_failure(errno, "commit to", file_.path())};
    }
    writing_.end += static_cast<std::uint32_t>(record.size());
    writing_.overlay = transaction.overlay();
    const std::scoped_lock lock{mutex_};
    replayed_ = writing_;
    state_.published = to_published(writing_.commit, writing_.end);
    state_.required_commit = barred_after(writing_.commit - 1);
    return true;
}

void Journal::clear_rest_of_ring() const {
    file_.write_zeros(writing_.file_offset + writing_.end, writing_.ring_bytes - writing_.end);
}

void Journal::start_generation(Txn& transaction, std::uint32_t ring_bytes) const {
    FEEDLOG_ASSERT(transaction.has_spilled());
    if (ring_bytes == 0) {
        if (writing_.ring_bytes > 0) {
            transaction.erase(keys::generation);
            transaction.erase(keys::rings);
        }
        return;
    }
    std::uint64_t rings_page = writing_.rings_page;
    if (ring_bytes != writing_.ring_bytes) {
        const auto value = transaction.put(
            keys::rings, rings_value_bytes(ring_bytes, transaction.tree().shape().page_bytes));
        std::ranges::fill(value, '\0');
        // The value lies in LMDB's buffer of its first page, which starts with the page's number.
        std::memcpy(&rings_page, value.data() - page_header_bytes, sizeof rings_page);
    }
    save(transaction, keys::generation,
         GenerationRecord{random_generation(transaction.tree().commit_number()), ring_bytes,
                          rings_page});
}

} // namespace feedlog
