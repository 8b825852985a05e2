#include "sample_file.hpp"

#include "store/open_log.hpp"

#include <feedlog/files.hpp>

#include <fmt/format.h>

#include <fstream>
#include <sstream>

namespace feedlog::fuzz {

namespace {

using namespace std::chrono_literals;

constexpr Time sample_time{Duration{1'766'656'800'000}};
constexpr int cursor_count = 80;

std::string bytes_of(const Log& log) {
    std::ostringstream bytes;
    bytes << std::ifstream{log.path(), std::ios::binary}.rdbuf();
    return bytes.str();
}

class Maker {
public:
    SampleFile make() && {
        add_erased_events();
        add_events();
        add_consumers();
        add_the_rest();
        // The last commits leave stale copies of each kind of leaf in free pages.
        for (int round = 0; round < 8; ++round) {
            append("orders", 3, 300);
            append(fmt::format("small-{}", round), 1, 10);
            log_.cursors().save(log_.feed("orders").key(), "cursor-7",
                                log_.feed("orders").info().tip, {});
            checkpoint();
        }
        trim("orders", 100);
        checkpoint();
        sample_.closed = sample_.history.back();
        sample_.when_closed = events_in(log_);
        for (int round = 0; round < 12; ++round) {
            append(round % 4 == 0 ? "small-1" : "orders", 2, 200);
        }
        sample_.crashed = bytes_of(log_);
        sample_.when_crashed = events_in(log_);
        sample_.state = state_of(log_);
        return std::move(sample_);
    }

private:
    static Log restored(const Log& original) {
        const Id first = original.feed("restored").append({.type = "t"});
        const auto copy = original.path().parent_path() / "copy";
        backup(original, copy);
        OpenOptions options = sample_options(Access::write);
        options.durability = Durability::disk;
        options.clock = [first] { return Time{Duration{first.ms}} + 1s; };
        return Log::open(copy, options);
    }

    void checkpoint() {
        OpenLog::of(log_).write([](WriteContext& write) { write.transaction().spill(); });
        sample_.history.push_back(bytes_of(log_));
    }

    void append(const std::string& feed, std::size_t count, std::size_t bytes,
                const AppendOptions& options = {}) {
        Drafts drafts;
        for (; count > 0; --count) {
            ++serial_;
            drafts.add({.type = "t",
                        .id = std::to_string(serial_),
                        .source = "/s",
                        .subject = fmt::format("s{}", serial_ % 7),
                        .data = fmt::format(R"("{:x>{}}")", serial_, bytes)});
        }
        log_.feed(feed).append(drafts, options);
    }

    void trim(const std::string& feed, std::uint64_t keep) {
        sample_.removed[feed].merge(events_in(log_).at(feed));
        log_.feed(feed).trim({.keep = keep});
    }

    void add_erased_events() {
        append("restored", 1, 10);
        append("dropped", 20, 300);
        append("erased", 40, 300);
        log_.feed("dropped").drop();
        log_.feed("erased").erase({.subject = "s3"});
        checkpoint();
    }

    void add_events() {
        log_.feed("orders").configure({.max_age = 24h, .dedup_window = 1h});
        for (std::uint64_t sequence = 1; sequence <= 3; ++sequence) {
            append("orders", 40, 300, {.producer = Producer{.name = "p", .sequence = sequence}});
            checkpoint();
        }
        for (int segment = 0; segment < 17; ++segment) {
            append("indexed", 2, 7900);
        }
        checkpoint();
        log_.feed("compressed").configure({.compress_after = 1ms});
        append("compressed", 900, 20);
        append("compacted", 30, 200);
        sample_.removed["compacted"] = events_in(log_).at("compacted");
        log_.feed("compacted").compact();
        Log::open(log_.path(), sample_options(Access::write)).maintain();
        for (int feed = 0; feed < 24; ++feed) {
            append(fmt::format("small-{}", feed), 2, 10);
        }
        checkpoint();
    }

    void add_consumers() {
        const Feed orders = log_.feed("orders");
        for (int cursor = 0; cursor < cursor_count; ++cursor) {
            log_.cursors().save(orders.key(), fmt::format("cursor-{}", cursor), orders.info().tip,
                                {});
        }
        log_.cursors().save({"http://127.0.0.1:1", "far"}, "c", Id{5, 0}, {});
        log_.feed("indexed").group("ordered").configure({.ordered = true});
        log_.feed("indexed").group("ordered").claim({.limit = 5});
        log_.feed("compressed").group("plain").configure();
        log_.feed("compressed").group("plain").claim({.limit = 60});
        checkpoint();
    }

    void add_the_rest() {
        for (int request = 0; request < 5; ++request) {
            log_.feed("orders").schedule({.type = "later"}, {.in = 1h});
        }
        std::ignore = log_.leases().acquire("leader");
        log_.tokens().add({1}, {.name = "kept", .scopes = {Scope::read}});
        log_.tokens().revoke(
            log_.tokens().add({2}, {.name = "revoked", .scopes = {Scope::admin}}).id);
        log_.subscriptions().add({.name = "mirror",
                                  .feed = "mirror",
                                  .url = "http://127.0.0.1:1/feeds/f",
                                  .keep_ids = true,
                                  .running = false});
        log_.feed("orders").group("removed").configure();
        OpenLog::of(log_).write([](WriteContext& write) {
            discard_group(write.transaction(), write.find("orders").value().number, "removed");
        });
        checkpoint();
    }

    const Log original_ = Log::temporary(sample_options(Access::create));
    const Log log_ = restored(original_);
    SampleFile sample_;
    std::uint64_t serial_ = 0;
};

} // namespace

const SampleFile& SampleFile::get() {
    static const SampleFile sample = Maker{}.make();
    return sample;
}

std::string SampleFile::earlier_page(std::string_view file, std::size_t page) const {
    for (std::size_t age = 1; age <= history.size(); ++age) {
        if (const auto bytes =
                part_of(history[history.size() - age], page * page_bytes, page_bytes);
            !bytes.empty() && bytes != file.substr(page * page_bytes, page_bytes)) {
            return std::string{bytes};
        }
    }
    return std::string(page_bytes, '\0');
}

void for_each_stored(const std::string& file, const std::function<void(Record)>& visit) {
    const StoredTree tree{file, HeaderPages{file}.newest().value()};
    StoredTree::Cursor cursor{tree};
    for (auto record = cursor.seek(""); record; record = cursor.next()) {
        visit(*record);
    }
}

OpenOptions sample_options(Access access) {
    const Time now = access == Access::create ? sample_time : sample_time + 2s;
    return {.access = access, .upkeep = false, .clock = [now] { return now; }};
}

EventsById events_in(const Feed& feed, const Filter& filter) {
    EventsById events;
    for (Batch batch = feed.read({.filter = filter}); !batch.empty() || batch.gap();
         batch = feed.read({.after = batch.position(), .filter = filter})) {
        for (const Event& event : batch) {
            events.emplace(event.id(), event.json());
        }
    }
    return events;
}

EventsByFeed events_in(const Log& log) {
    EventsByFeed events;
    for (const FeedInfo& feed : log.feeds()) {
        events[feed.name] = events_in(log.feed(feed.name));
    }
    return events;
}

std::vector<std::string> state_of(const Log& log) {
    std::vector<std::string> state;
    const auto add = [&](const auto& read) {
        try {
            state.push_back(fmt::format("{}", read()));
        } catch (const Error& error) {
            state.emplace_back(to_string(error.code()));
        }
    };
    const auto joined = [](const auto& list) {
        std::string text;
        for (const auto& one : list) {
            text += to_json(one);
        }
        return text;
    };
    const Feed orders = log.feed("orders");
    add([&] { return log.feeds().size(); });
    add([&] { return to_json(orders.info().settings); });
    add([&] { return log.cursors().list(orders.key()).size(); });
    for (int cursor = 0; cursor < cursor_count; ++cursor) {
        add([&] {
            const auto found = log.cursors().load(orders.key(), fmt::format("cursor-{}", cursor));
            return to_string(found.value_or(Cursor{}).position);
        });
    }
    add([&] { return orders.producer({.name = "p"}).value_or(ProducerState{}).sequence; });
    add([&] { return joined(orders.scheduled().requests); });
    add([&] { return joined(log.tokens().list()); });
    add([&] { return log.subscriptions().find("mirror").has_value(); });
    add([&] { return log.leases().find("leader").value_or(Lease{}).owner; });
    add([&] { return log.feed("compressed").group("plain").info().pending; });
    add([&] { return log.feed("indexed").groups().size(); });
    add([&] { return log.feed("erased").erasures().ids.size(); });
    return state;
}

} // namespace feedlog::fuzz
