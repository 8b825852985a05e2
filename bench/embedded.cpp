// The embedded engine beside the most that the disk allows. Files go in the working folder.

#include <feedlog/feedlog.hpp>

#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <fmt/compile.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <future>
#include <string>
#include <vector>

namespace {

using namespace feedlog;

/// Events of 287 bytes, each with its own subject and payload.
std::vector<std::string> order_events(std::int64_t count) {
    std::vector<std::string> events;
    for (std::int64_t order = 100'000; order < 100'000 + count; ++order) {
        events.push_back(fmt::format(
            R"({{"specversion":"1.0","type":"com.example.order.updated","source":"/shop/eu-west",)"
            R"("subject":"order-{0}","time":"2026-12-25T10:00:00.123Z",)"
            R"("datacontenttype":"application/json","data":{{"order":{0},"status":"shipped",)"
            R"("total":129.95,"currency":"EUR","items":[{{"sku":"A-1002","qty":2}}]}}}})",
            order));
    }
    return events;
}

class Folder {
public:
    Folder() { std::filesystem::create_directory(path_); }
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder() { std::filesystem::remove_all(path_); }

    std::filesystem::path file() const { return path_ / "events"; }

private:
    std::filesystem::path path_ = fmt::format("bench-{}", ::getpid());
};

void validate_and_append(const Feed& feed, const std::vector<std::string>& events) {
    Drafts drafts;
    for (const auto& event : events) {
        drafts.add_json(event);
    }
    feed.append(drafts);
}

void append_feedlog(benchmark::State& state) {
    const Folder folder;
    const auto feed = Log::open(folder.file()).feed("orders");
    const auto events = order_events(state.range(0));
    for ([[maybe_unused]] auto round : state) {
        validate_and_append(feed, events);
    }
    state.SetItemsProcessed(static_cast<std::int64_t>(feed.info().count));
}

/// The same batches go in turn to a file with a window for duplicates and to one without, so that
/// a machine whose speed drifts slows both alike.
void append_feedlog_with_dedup(benchmark::State& state) {
    const Folder folder;
    const std::array feeds{Log::open(folder.file()).feed("orders"),
                           Log::open(folder.file().concat("-dedup")).feed("orders")};
    feeds[1].configure({.dedup_window = std::chrono::hours{1}});
    auto events = order_events(1000);
    for (auto& event : events) {
        event.insert(1, R"("id":"00000000-4c6b-4c6e-9d8d-000000000000",)");
    }
    std::int64_t count = 0;
    std::array<std::chrono::duration<double>, 2> spent{};
    for ([[maybe_unused]] auto round : state) {
        for (auto& event : events) {
            fmt::format_to(&event[31], FMT_COMPILE("{}"), ++count + 100'000'000'000);
        }
        for (std::size_t side = 0; side < feeds.size(); ++side) {
            const auto start = std::chrono::steady_clock::now();
            validate_and_append(feeds[side], events);
            spent[side] += std::chrono::steady_clock::now() - start;
        }
    }
    if (std::cmp_not_equal(feeds[1].info().count, count)) {
        state.SkipWithError("events were taken for duplicates");
    }
    state.counters["speed_ratio"] = spent[0] / spent[1];
    state.counters["keys"] = static_cast<double>(count);
}

/// The share of an append that needs no disk.
void validate_feedlog(benchmark::State& state) {
    const auto events = order_events(1000);
    Drafts drafts;
    for ([[maybe_unused]] auto round : state) {
        drafts.clear();
        for (const auto& event : events) {
            drafts.add_json(event);
        }
    }
    state.SetItemsProcessed(state.iterations() * std::ssize(events));
}

/// One thread that validates each batch while the one before it is being committed.
void append_feedlog_overlapped(benchmark::State& state) {
    const Folder folder;
    const auto feed = Log::open(folder.file()).feed("orders");
    const auto events = order_events(state.range(0));
    std::future<void> previous;
    for ([[maybe_unused]] auto round : state) {
        Drafts drafts;
        for (const auto& event : events) {
            drafts.add_json(event);
        }
        if (previous.valid()) {
            previous.get();
        }
        const auto done = std::make_shared<std::promise<void>>();
        previous = done->get_future();
        feed.append_async(std::move(drafts), {}, [done](const auto&, const auto& failure) {
            failure ? done->set_exception(failure) : done->set_value();
        });
    }
    previous.get();
    state.SetItemsProcessed(static_cast<std::int64_t>(feed.info().count));
}

void append_plain_file(benchmark::State& state) {
    const Folder folder;
    const int file = ::open(folder.file().c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
    std::string bytes;
    for (const auto& event : order_events(state.range(0))) {
        bytes += event;
    }
    for ([[maybe_unused]] auto round : state) {
        if (file < 0 || ::write(file, bytes.data(), bytes.size()) != std::ssize(bytes) ||
            ::fdatasync(file) != 0) {
            state.SkipWithError("the write failed");
            break;
        }
    }
    ::close(file);
    state.SetItemsProcessed(state.iterations() * state.range(0));
}

void read_feedlog(benchmark::State& state) {
    const Folder folder;
    const auto feed = Log::open(folder.file()).feed("orders");
    const auto events = order_events(1000);
    for (int batch = 0; batch < 200; ++batch) {
        validate_and_append(feed, events);
    }
    std::int64_t count = 0;
    for ([[maybe_unused]] auto round : state) {
        for (Batch batch = feed.read(); !batch.empty();
             batch = feed.read({.after = batch.position()})) {
            for (const auto& event : batch) {
                benchmark::DoNotOptimize(event.json().back());
                ++count;
            }
        }
    }
    state.SetItemsProcessed(count);
}

BENCHMARK(append_feedlog)->ArgName("batch")->Arg(1)->Arg(1000)->UseRealTime();
BENCHMARK(append_feedlog_overlapped)->ArgName("batch")->Arg(1000)->UseRealTime();
BENCHMARK(append_feedlog_with_dedup)->UseRealTime();
BENCHMARK(append_plain_file)->ArgName("batch")->Arg(1)->Arg(1000)->UseRealTime();
BENCHMARK(validate_feedlog);
BENCHMARK(read_feedlog)->UseRealTime();

} // namespace
