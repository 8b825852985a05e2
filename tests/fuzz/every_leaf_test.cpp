// Zeroes each leaf of a log that uses every table, and uses the feeds that had no record in it.

#include "sample_file.hpp"
#include "storage/keys.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "tables/tip_marker.hpp"

#include <set>

namespace feedlog::test {

namespace {

using LeafNumbers = std::set<std::size_t>;

/// The leaves of the sample with a record that `is_chosen`.
LeafNumbers leaves_with(const std::function<bool(Record)>& is_chosen) {
    const std::string& file = fuzz::SampleFile::get().closed;
    LeafNumbers leaves;
    fuzz::for_each_stored(file, [&](Record record) {
        if (is_chosen(record)) {
            leaves.insert(static_cast<std::size_t>(record.key.data() - file.data()) /
                          fuzz::page_bytes);
        }
    });
    return leaves;
}

/// Those with the records of the whole file, or with the feed's marker, segments or keys.
LeafNumbers leaves_needed_by(const std::string& feed) {
    std::uint64_t number = 0;
    leaves_with([&](Record record) {
        number = record.key == keys::marker(feed) ? TipMarker::decode(record).number : number;
        return false;
    });
    return leaves_with([&](Record record) {
        return record.key < keys::upkeep_table || record.key == keys::marker(feed) ||
               record.key.starts_with(keys::segments(number)) ||
               record.key.starts_with(keys::dedup_records(number));
    });
}

} // namespace

TEST_CASE("a bad leaf stops no append, retention, trim or erasure of a feed with no record in it") {
    keep_scratch_in_memory();
    const std::string name = GENERATE("small-5", "erased", "indexed", "compressed", "orders");
    const LeafNumbers needed = leaves_needed_by(name);
    for (const std::size_t leaf : leaves_with([](Record) { return true; })) {
        if (needed.contains(leaf)) {
            continue;
        }
        CAPTURE(name, leaf);
        const Scratch scratch;
        std::string bytes = fuzz::SampleFile::get().closed;
        write_file(scratch / "log", bytes.replace(leaf * fuzz::page_bytes, fuzz::page_bytes,
                                                  fuzz::page_bytes, '\0'));
        const Log log = Log::open(scratch / "log", fuzz::sample_options(Access::write));
        const Feed feed = log.feed(name);
        feed.configure({.max_events = 4, .max_age = std::chrono::hours{1}});
        for (const char* const subject : {"a", "a", "a", "a", "secret", "a"}) {
            feed.append({.type = "t", .subject = subject});
        }
        CHECK(feed.read().size() == 4);
        CHECK(feed.trim({.keep = 3}) == 1);
        // It cannot clear the bytes below the leaf, and says so.
        CHECK_THROWS_WITH(feed.erase({.subject = "secret"}), Contains("readers no longer get"));
        CHECK(feed.read().size() == 2);
    }
}

} // namespace feedlog::test
