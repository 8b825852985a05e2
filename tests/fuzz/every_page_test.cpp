// Damages each page of a log that uses every table, in each way that a disk does.

#include "internal/id_order.hpp"
#include "sample_file.hpp"
#include "storage/journal_record.hpp"
#include "storage/keys.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"
#include "tables/segment_layout.hpp"

#include <feedlog/files.hpp>

#include <fmt/format.h>

#include <random>

namespace feedlog::test {

namespace {

using fuzz::events_in;
using fuzz::EventsByFeed;
using fuzz::for_each_stored;
using fuzz::page_bytes;
using fuzz::sample_options;
using fuzz::SampleFile;
using fuzz::state_of;

enum class Harm { zeros, garbage, other_page, earlier, cut };

/// The bytes from `start` up to `end` of a file.
struct Place {
    std::size_t start = 0;
    std::size_t end = 0;

    bool overlaps(Place other) const { return start < other.end && other.start < end; }
};

/// Returns false if the work throws `damaged`.
bool succeeds(const std::function<void()>& work) try {
    work();
    return true;
} catch (const Error& error) {
    CAPTURE(error.what());
    REQUIRE(error.code() == ErrorCode::damaged);
    return false;
}

/// The sample, closed or crashed, with where its events lie.
class Subject {
public:
    explicit Subject(bool crashed)
        : file{crashed ? sample.crashed : sample.closed},
          events{crashed ? sample.when_crashed : sample.when_closed} {
        for_each_stored(file, [&](Record record) { locate(record); });
        const std::string_view ring =
            std::string_view{file}.substr(ring_.start, ring_.end - ring_.start);
        JournalRecord::find_all(ring, generation_,
                                [&](const JournalRecord&, std::size_t start, std::size_t end) {
                                    records.push_back({ring_.start + start, ring_.start + end});
                                });
        for (const auto& [feed, held] : events) {
            for (const auto& [id, json] : held) {
                const std::size_t at = ring_.start + ring.find(json);
                places.try_emplace(id, Place{at, at + json.size() + 1});
            }
        }
    }

    const SampleFile& sample = SampleFile::get();
    const std::string& file;
    const EventsByFeed& events;
    std::map<Id, Place> places;
    std::vector<Place> records; ///< Of the journal.

private:
    void locate(Record record) {
        const auto start = static_cast<std::size_t>(record.value.data() - file.data());
        if (record.key == keys::generation) {
            const auto found = decode<GenerationRecord>(record);
            generation_ = found.generation;
            ring_ = {found.ring_offset(page_bytes),
                     found.ring_offset(page_bytes) + found.ring_bytes};
        }
        const auto segment =
            record.key.starts_with(keys::segment_table) ? Segment::decode(record) : std::nullopt;
        for (std::size_t index = 0; segment && index < segment->size(); ++index) {
            const std::size_t at = start + segment_head_bytes + segment->offset(index);
            // A compressed event needs all of its frame.
            places[segment->id(index)] =
                segment->head().is_compressed
                    ? Place{start, start + record.value.size() + layout::frame_offset -
                                       layout::overhead_of_frame(segment->size())}
                    : Place{at, at + segment->with_comma(index).size()};
        }
    }

    Place ring_;
    std::uint64_t generation_ = 0;
};

class Trial {
public:
    Trial(const Subject& subject, Harm harm, std::size_t page)
        : subject_{subject}, harm_{harm},
          harmed_{page * page_bytes, harm == Harm::cut ? SIZE_MAX : (page + 1) * page_bytes} {
        std::mt19937_64 random{seed() + page};
        std::string contents(page_bytes, '\0');
        if (harm == Harm::garbage) {
            std::ranges::generate(contents, [&] { return static_cast<char>(random()); });
        } else if (harm == Harm::other_page) {
            const std::size_t pages = HeaderPages{subject.file}.newest()->last_page + 1;
            contents = subject.file.substr((page + 1 + random() % (pages - 1)) % pages * page_bytes,
                                           page_bytes);
        } else if (harm == Harm::earlier) {
            contents = subject.sample.earlier_page(subject.file, page);
        }
        bytes_ = subject.file;
        bytes_.replace(harmed_.start, harm == Harm::cut ? SIZE_MAX : page_bytes,
                       harm == Harm::cut ? "" : contents);
        write_file(path_, bytes_);
    }

    void run() {
        if (harm_ == Harm::cut && harmed_.start <= 2 * page_bytes) {
            return;
        }
        const EventsByFeed salvaged = check_salvage();
        REQUIRE((read_file(path_) == bytes_));
        bool is_reported = true;
        succeeds([&] { is_reported = !verify(path_).damage.empty(); });
        std::optional<Log> log;
        if (!succeeds([&] { log = Log::open(path_, sample_options(Access::write)); })) {
            return;
        }
        const bool is_whole = check_events(*log);
        REQUIRE((is_whole || is_reported));
        const auto state = state_of(*log);
        for (std::size_t read = 0; harm_ != Harm::earlier && read < state.size(); ++read) {
            CAPTURE(read, state[read]);
            REQUIRE((state[read] == subject_.sample.state[read] ||
                     (state[read] == "damaged" && is_reported)));
        }
        check_appends(std::move(log), salvaged);
    }

private:
    /// Losing the journal's end cannot be told from a power cut before its last commits.
    bool looks_torn() const {
        return !subject_.records.empty() && subject_.records.back().overlaps(harmed_);
    }

    /// An event in the journal needs its checksum, which is in its record or a later one.
    bool is_intact(Id id) const {
        const Place place = subject_.places.at(id);
        const auto record =
            std::ranges::find_if(subject_.records, [&](Place one) { return one.overlaps(place); });
        const bool may_lack_checksum = record != subject_.records.end() &&
                                       place.end <= harmed_.start && record->overlaps(harmed_);
        return !place.overlaps(harmed_) && !may_lack_checksum;
    }

    /// Each event is right, and none was erased.
    void check_were_appended(const EventsByFeed& found) const {
        for (const auto& [feed, events] : found) {
            for (const auto& [id, json] : events) {
                const auto is_in = [&, id = id, &feed = feed,
                                    &json = json](const EventsByFeed& all) {
                    return std::ranges::any_of(all, [&](const auto& one) {
                        return (one.first == feed || feed.starts_with("salvaged-")) &&
                               one.second.contains(id) && one.second.at(id) == json;
                    });
                };
                if (!is_in(subject_.sample.when_crashed) && !is_in(subject_.sample.removed)) {
                    FAIL("the feed " << feed << " has " << json);
                }
            }
        }
    }

    static std::set<Id> ids_in(const EventsByFeed& found) {
        std::set<Id> ids;
        for (const auto& [feed, events] : found) {
            for (const auto& [id, json] : events) {
                ids.insert(id);
            }
        }
        return ids;
    }

    EventsByFeed salvage_as(const std::string& name) const {
        salvage(path_, scratch_ / name);
        const Verdict verdict = verify(scratch_ / name);
        REQUIRE((verdict.damage.empty() ? "" : verdict.damage.front().message).empty());
        return events_in(Log::open(scratch_ / name, sample_options(Access::read)));
    }

    /// Whether a reader that stands just before this id is told of a gap.
    static bool has_gap_at(const Feed& feed, Id id) {
        return feed.read({.after = predecessor(id), .limit = 1}).gap().has_value();
    }

    EventsByFeed check_salvage() const {
        EventsByFeed salvaged = salvage_as("salvaged");
        check_were_appended(salvaged);
        const std::set<Id> ids = ids_in(salvaged);
        const Log copy = Log::open(scratch_ / "salvaged", sample_options(Access::read));
        for (const auto& [feed, events] : subject_.events) {
            for (const auto& [id, json] : events) {
                if (!ids.contains(id)) {
                    CAPTURE(feed, id);
                    REQUIRE_FALSE(is_intact(id));
                    REQUIRE((looks_torn() || !salvaged.contains(feed) ||
                             has_gap_at(copy.feed(feed), id)));
                }
            }
        }
        succeeds([&] {
            REQUIRE(std::ranges::count(copy.tokens().list(), "revoked", &Token::name) == 0);
        });
        return salvaged;
    }

    /// Returns whether all could be read.
    bool check_events(const Log& log) const {
        bool is_whole = true;
        for (const auto& [name, events] : subject_.events) {
            const Feed feed = log.feed(name);
            CAPTURE(name);
            for (const Filter& filter : {Filter{}, Filter::any_of("subject", {"s1"})}) {
                std::map<Id, std::string> expected = events;
                std::erase_if(expected,
                              [&](const auto& event) { return !filter.matches(event.second); });
                const bool is_read = succeeds([&] {
                    for (const Event& event : feed.read({.filter = filter, .limit = 1000})) {
                        const auto found = expected.extract(event.id());
                        // An older marker may undo a trim.
                        if (found ? found.mapped() != event.json() : harm_ != Harm::earlier) {
                            FAIL("a wrong event: " << event.json());
                        }
                    }
                });
                std::erase_if(expected, [&](const auto& event) {
                    return looks_torn() &&
                           subject_.places.at(event.first).start >= subject_.records.front().start;
                });
                REQUIRE((expected.empty() || !is_read));
                is_whole = is_whole && is_read;
            }
        }
        return is_whole;
    }

    /// Appends that reuse every free page destroy no intact event, and are kept themselves.
    void check_appends(std::optional<Log> log, const EventsByFeed& salvaged) const {
        std::set<Id> expected = ids_in(salvaged);
        std::erase_if(expected, [&](Id id) {
            return !subject_.places.contains(id) || !is_intact(id) ||
                   (looks_torn() && subject_.places.at(id).start >= subject_.records.front().start);
        });
        for (const std::string feed : {"orders", "small-5", "new", "indexed", "orders", "new"}) {
            succeeds([&] {
                const auto ids =
                    log->feed(feed).append(sample_events(4, feed == "small-5" ? 10 : 20'000)).ids;
                expected.insert(ids.begin(), ids.end());
            });
        }
        log.reset();
        const std::set<Id> ids = ids_in(salvage_as("later"));
        std::erase_if(expected, [&](Id id) { return ids.contains(id); });
        REQUIRE(expected == std::set<Id>{});
    }

    const Subject& subject_;
    const Harm harm_;
    const Place harmed_;
    const Scratch scratch_;
    const std::string path_ = scratch_ / "log";
    std::string bytes_;
};

} // namespace

TEST_CASE("the sample file uses every table") {
    std::set<char> tables;
    for_each_stored(SampleFile::get().closed,
                    [&](Record record) { tables.insert(record.key.front()); });
    CHECK(std::string(tables.begin(), tables.end()) == "!#abcdefghijklmnopqrstuvwxyz~");
}

TEST_CASE("damage to any page is reported and costs only the events in it", "[soak]") {
    keep_scratch_in_memory();
    const bool crashed = GENERATE(false, true);
    const Harm harm =
        GENERATE(Harm::zeros, Harm::garbage, Harm::other_page, Harm::earlier, Harm::cut);
    const Subject subject{crashed};
    // A sanitizer makes each trial ten times as slow, so it gets a sample of the pages.
    const std::size_t step = rounds(IS_SANITIZED ? 19 : 1, 1);
    const std::size_t first =
        (seed() + 2 * static_cast<std::size_t>(harm) + (crashed ? 9 : 0)) % step;
    const std::size_t last = HeaderPages{subject.file}.newest()->last_page;
    for (std::size_t page = first; page <= last; page += step) {
        CAPTURE(seed(), crashed, harm, page);
        Trial{subject, harm, page}.run();
    }
}

} // namespace feedlog::test
