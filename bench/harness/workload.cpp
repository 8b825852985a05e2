#include "harness/workload.hpp"

#include "harness/round.hpp"

#include <fcntl.h>
#include <fmt/compile.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <vector>

namespace feedlog::bench {
namespace {

constexpr std::size_t most_at_once = 1000;

const char* variable(const char* name) {
    return std::getenv(name); // NOLINT(concurrency-mt-unsafe): nothing sets one.
}

/// Where an order has the 12 letters of its subject.
constexpr std::size_t subject_at = 92;

std::vector<std::string> orders() {
    std::vector<std::string> events;
    for (std::size_t order = 100'000; order < 100'000 + 2 * most_at_once; ++order) {
        events.push_back(fmt::format(
            R"({{"specversion":"1.0","type":"com.example.order.updated","source":"/shop/eu-west",)"
            R"("subject":"order-{0}","time":"2026-12-25T10:00:00.123Z",)"
            R"("datacontenttype":"application/json","data":{{"order":{0},"status":"shipped",)"
            R"("total":129.95,"currency":"EUR","items":[{{"sku":"A-1002","qty":2}}]}}}})",
            order));
    }
    expect(events.front().find("order-") == subject_at, "the subject has moved");
    return events;
}

std::vector<std::string> lines_of(const char* path) {
    std::vector<std::string> lines;
    std::ifstream file{path};
    for (std::string line; std::getline(file, line);) {
        lines.push_back(line);
    }
    expect(!lines.empty(), fmt::format("BENCH_EVENTS names {}, which has no lines", path));
    return lines;
}

/// One cycle, and the start of the next, so that every run of events lies side by side.
const std::vector<std::string>& cycle() {
    static const auto events = [] {
        const char* const path = variable("BENCH_EVENTS");
        auto all = path != nullptr ? lines_of(path) : orders();
        all.reserve(all.size() + most_at_once);
        for (std::size_t index = 0; index < most_at_once; ++index) {
            all.push_back(all[index]);
        }
        return all;
    }();
    return events;
}

Events one_cycle() {
    return Events{cycle()}.first(cycle().size() - most_at_once);
}

bool is_short() {
    return variable("BENCH_SHORT") != nullptr;
}

} // namespace

Events EventCycle::next(std::size_t count) {
    const std::size_t first = next_ % one_cycle().size();
    next_ = first + count;
    return Events{cycle()}.subspan(first, count);
}

OrdersBySubject::OrdersBySubject(std::size_t subjects) : subjects_{subjects}, events_{orders()} {}

Events OrdersBySubject::next(std::size_t count) {
    for (std::string& event : std::span{events_}.first(count)) {
        const std::size_t number = subjects_ == 0 ? made_ : random_() % subjects_;
        ++made_;
        fmt::format_to(&event[subject_at], FMT_COMPILE("{:012}"), number);
    }
    return Events{events_}.first(count);
}

std::string OrdersBySubject::some_subject() {
    return fmt::format("{:012}", random_() % (subjects_ == 0 ? made_ : subjects_));
}

std::string_view OrdersBySubject::subject_in(std::string_view event) {
    return event.substr(subject_at, 12);
}

std::size_t mean_event_bytes() {
    std::size_t bytes = 0;
    for (const auto& event : one_cycle()) {
        bytes += event.size();
    }
    return bytes / one_cycle().size();
}

std::size_t scaled(std::size_t count) {
    return is_short() ? (count + 999) / 1000 : count;
}

Seconds turn() {
    return Seconds{is_short() ? 0.02 : 0.5};
}

Folder::Folder() {
    std::string name = std::filesystem::absolute("bench-XXXXXX");
    expect(::mkdtemp(name.data()) != nullptr, "cannot make a folder in the working folder");
    path_ = name;
}

Folder::~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    // Otherwise the next side's first sync pays for freeing this one's files.
    const int parent = ::open(".", O_RDONLY | O_CLOEXEC);
    ::syncfs(parent);
    ::close(parent);
}

} // namespace feedlog::bench
