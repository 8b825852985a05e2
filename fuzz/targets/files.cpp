#include "sample_file.hpp"
#include "storage/record.hpp"
#include "target.hpp"

#include <feedlog/files.hpp>

#include <fstream>

namespace feedlog::fuzz {
namespace {

/// Reads the input as a list of faults, and returns the sample with those.
std::string damaged_sample(std::string_view input) {
    enum class Fault : std::uint8_t {
        zeros,
        earlier,
        other_page,
        cut,
        bytes_at_start,
        bytes_at_end,
        bit
    };
    const SampleFile& sample = SampleFile::get();
    const std::string& sound = input.size() % 2 == 0 ? sample.closed : sample.crashed;
    std::vector<std::size_t> tree_pages{0, 1};
    for (std::size_t page = 2; page < sound.size() / page_bytes; ++page) {
        const Page found{std::string_view{sound}.substr(page * page_bytes, page_bytes)};
        if (found.is(page, 0) || found.is(page, 1)) {
            tree_pages.push_back(page);
        }
    }
    std::string file = sound;
    std::size_t size = file.size();
    for (FieldReader reader{input.substr(0, 64)}; !reader.fitted();) {
        std::uint8_t kind = 0;
        std::uint16_t chosen = 0;
        std::uint16_t place = 0;
        std::array<char, 2> bytes{};
        if (reader(kind, chosen, place, bytes); reader.overran()) {
            break;
        }
        // Most pages hold only events, so half of all faults go to the others.
        const std::size_t page = kind < 128 ? tree_pages[chosen % tree_pages.size()]
                                            : chosen % (sound.size() / page_bytes);
        char* const start = &file[page * page_bytes];
        switch (Fault{static_cast<std::uint8_t>(kind % 7)}) {
        case Fault::zeros:
            std::fill_n(start, page_bytes, '\0');
            break;
        case Fault::earlier:
            sample.earlier_page(sound, page).copy(start, page_bytes);
            break;
        case Fault::other_page:
            // It may keep its number, and so pass for the right one.
            sound.copy(start + place % 2UL * 8, page_bytes - place % 2UL * 8,
                       tree_pages[place / 2 % tree_pages.size()] * page_bytes + place % 2UL * 8);
            break;
        case Fault::cut:
            size = page * page_bytes + place % page_bytes;
            break;
        case Fault::bytes_at_start:
            std::ranges::copy(bytes, start + place % 160);
            break;
        case Fault::bytes_at_end:
            std::ranges::copy(bytes, start + place % (page_bytes - 1));
            break;
        case Fault::bit:
            start[place % page_bytes] =
                static_cast<char>(start[place % page_bytes] ^ 1 << (bytes[0] & 7));
        }
    }
    return file.substr(0, size);
}

void require_were_appended(const EventsByFeed& found) {
    const SampleFile& sample = SampleFile::get();
    const auto has = [](const EventsByFeed& all, Id id, const std::string& json) {
        return std::ranges::any_of(all, [&](const auto& feed) {
            return feed.second.contains(id) && feed.second.at(id) == json;
        });
    };
    for (const auto& [feed, events] : found) {
        for (const auto& [id, json] : events) {
            require(has(sample.when_crashed, id, json) || has(sample.removed, id, json),
                    "each event is one that was appended, and was not erased");
        }
    }
}

void unless_damaged(const std::function<void()>& work) {
    unless_refused({ErrorCode::damaged, ErrorCode::unsupported_format, ErrorCode::not_found}, [&] {
        work();
        return true;
    });
}

} // namespace

void files(std::string_view input) {
    static const Log has_folder = Log::temporary({.upkeep = false});
    const auto path = has_folder.path().parent_path() / "damaged";
    const auto copy = has_folder.path().parent_path() / "salvaged";
    std::filesystem::remove(copy);
    std::ofstream{path, std::ios::binary} << damaged_sample(input);

    unless_damaged([&] {
        const Verdict verdict = salvage(path, copy);
        require(verify(copy).damage.empty(), "a salvage is sound");
        if (std::ranges::none_of(verdict.notes,
                                 [](const auto& note) { return note.ends_with("unconfirmed"); })) {
            require_were_appended(events_in(Log::open(copy, sample_options(Access::read))));
        }
    });
    unless_damaged([&] { verify(path); });
    unless_damaged([&] {
        const Log log = Log::open(path, sample_options(Access::write));
        unless_damaged([&] { require_were_appended(events_in(log)); });
        unless_damaged(
            [&] { log.feed("indexed").read({.filter = Filter::any_of("subject", {"s1"})}); });
        unless_damaged([&] { log.feed("orders").append({.type = "t"}); });
        unless_damaged([&] { log.feed("indexed").trim({.keep = 3}); });
        unless_damaged([&] { log.feed("compressed").drop(); });
        unless_damaged([&] { repair(log); });
    });
    require(std::filesystem::file_size(path) < 16 * SampleFile::get().closed.size(),
            "damage does not make the file grow much");
}

} // namespace feedlog::fuzz
