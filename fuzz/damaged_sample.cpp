#include "damaged_sample.hpp"

#include "storage/page.hpp"
#include "storage/record.hpp"

#include <numeric>
#include <random>
#include <set>

namespace feedlog::fuzz {

namespace {

enum class Fault : std::uint8_t {
    zeros,
    earlier,
    other_page,
    cut,
    bytes_at_start,
    bytes_at_end,
    bit,
    burst,
    sector,
    torn,
    count
};

constexpr std::size_t sector_bytes = 512;

std::string_view page_of(std::string_view file, std::size_t page) {
    return part_of(file, page * page_bytes, page_bytes);
}

/// The headers, and the branches and leaves of any commit.
std::vector<std::size_t> tree_pages_of(std::string_view file) {
    std::vector<std::size_t> pages{0, 1};
    for (std::size_t page = 2; page < file.size() / page_bytes; ++page) {
        if (const Page found{page_of(file, page)}; found.is(page, 0) || found.is(page, 1)) {
            pages.push_back(page);
        }
    }
    return pages;
}

/// The journal lies in the pages that differ between the closed sample and the crashed one.
bool has_whole_journal(std::string_view file) {
    const SampleFile& sample = SampleFile::get();
    for (std::size_t page = 0; page < sample.crashed.size() / page_bytes; ++page) {
        const std::string_view wanted = page_of(sample.crashed, page);
        if (wanted != page_of(sample.closed, page) && wanted != page_of(file, page)) {
            return false;
        }
    }
    return true;
}

bool garbles_a_record(const std::string& sound, std::string_view file) {
    bool found = false;
    for_each_stored(sound, [&](Record record) {
        const auto changes_in = [&](const char* start, std::size_t size) {
            const std::string_view now =
                part_of(file, static_cast<std::size_t>(start - sound.data()), size);
            return std::inner_product(now.begin(), now.end(), start, 0, std::plus{},
                                      std::not_equal_to{});
        };
        // The two bytes before a key are its size.
        const int in_key = changes_in(record.key.data() - 2, record.key.size() + 2);
        const auto page = static_cast<std::size_t>(record.key.data() - sound.data()) / page_bytes;
        found = found || (in_key > 0 && Page{page_of(file, page)}.is_well_formed() &&
                          in_key + changes_in(record.value.data(), record.value.size()) > 1);
    });
    return found;
}

} // namespace

DamagedSample::DamagedSample(std::string_view input) {
    const SampleFile& sample = SampleFile::get();
    const std::string& sound = input.size() % 2 == 0 ? sample.closed : sample.crashed;
    const std::vector<std::size_t> tree_pages = tree_pages_of(sound);
    bytes = sound;
    std::size_t size = bytes.size();
    std::set<std::size_t> harmed;
    for (FieldReader reader{input.substr(0, 64)}; !reader.fitted();) {
        std::uint8_t kind = 0;
        std::uint16_t chosen = 0;
        std::uint16_t place = 0;
        std::array<char, 2> noise{};
        if (reader(kind, chosen, place, noise); reader.overran()) {
            break;
        }
        // Most pages hold only events, so half of all faults go to the others.
        const std::size_t page = kind < 128 ? tree_pages[chosen % tree_pages.size()]
                                            : chosen % (sound.size() / page_bytes);
        harmed.insert(page);
        char* const start = &bytes[page * page_bytes];
        const std::size_t sector_at = place * sector_bytes % page_bytes;
        switch (Fault{static_cast<std::uint8_t>(kind % static_cast<int>(Fault::count))}) {
        case Fault::zeros:
            std::fill_n(start, page_bytes, '\0');
            break;
        case Fault::earlier:
            sample.earlier_page(sound, page).copy(start, page_bytes);
            has_stale_page = true;
            break;
        case Fault::other_page:
            // It may keep its number, and so pass for the right one.
            sound.copy(start + place % 2UL * 8, page_bytes - place % 2UL * 8,
                       tree_pages[place / 2 % tree_pages.size()] * page_bytes + place % 2UL * 8);
            has_stale_page |= place % 2 == 1;
            break;
        case Fault::cut:
            size = page * page_bytes + place % page_bytes;
            break;
        case Fault::bytes_at_start:
            std::ranges::copy(noise, start + place % 160);
            break;
        case Fault::bytes_at_end:
            std::ranges::copy(noise, start + place % (page_bytes - 1));
            break;
        case Fault::burst: {
            const std::size_t length = 1 + place / page_bytes * 2;
            std::minstd_rand random{place + number_at<std::uint16_t>({noise.data(), 2}, 0) + 0U};
            std::generate_n(start + std::min(place % page_bytes, page_bytes - length), length,
                            [&] { return static_cast<char>(random()); });
            break;
        }
        case Fault::sector:
            std::fill_n(start + sector_at, sector_bytes, noise[0] % 2 == 0 ? '\0' : noise[1]);
            break;
        case Fault::torn:
            // Only the sectors on one side of a border have reached the disk.
            if (const std::string earlier = sample.earlier_page(sound, page); noise[0] % 2 == 0) {
                earlier.copy(start, sector_at);
            } else {
                earlier.copy(start + sector_at, page_bytes, sector_at);
            }
            has_stale_page = true;
            break;
        default:
            start[place % page_bytes] =
                static_cast<char>(start[place % page_bytes] ^ 1 << (noise[0] & 7));
        }
    }
    bytes.resize(size);
    events = has_whole_journal(bytes) ? &sample.when_crashed : &sample.when_closed;
    harmed_pages = harmed.size();
    has_garbled_record = garbles_a_record(sound, bytes);
}

} // namespace feedlog::fuzz
