#include "support/effort.hpp"
#include "support/sample_log.hpp"
#include "support/scratch.hpp"
#include "tools/program.hpp"

#include <fmt/ranges.h>

#include <map>
#include <random>

namespace feedlog::test {

namespace {

constexpr std::size_t page_bytes = 4096;

/// Where a flip hits LMDB's own bytes most often: page headers, node offsets and, at the end of a
/// page, the nodes.
std::size_t offset_in_page(std::mt19937_64& random) {
    const std::size_t offset = random() % 160;
    return random() % 2 == 0 ? offset : page_bytes - 1 - offset;
}

} // namespace

// A sanitizer would stop the program at the very crashes that it must turn into a message.
TEST_CASE("damage to LMDB's pages never gives a wrong event or a signal", "[soak][unsanitized]") {
    const Scratch scratch;
    const std::string path = scratch / "log";
    {
        const auto log = Log::open(path, {.durability = Durability::process});
        for (int feed = 0; feed < 30; ++feed) {
            log.feed(std::to_string(feed)).append(sample_events(1));
            log.feed("f").append(sample_events(2, 200));
        }
    }
    const std::string sound = read_file(path);
    const std::string events = output_of({"dump", path, "f"});
    const std::size_t pages = sound.find_last_not_of('\0') / page_bytes + 1;

    std::mt19937_64 random{seed()};
    std::map<std::string, int> outcomes;
    for (std::size_t round = 0; round < rounds(150, 3000); ++round) {
        std::string bytes = sound;
        const std::size_t offset = random() % pages * page_bytes + offset_in_page(random);
        bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << random() % 8));
        write_file(path, bytes);
        const Outcome verified = run(program({"verify", path}));
        const Outcome dumped = run(program({"dump", path, "f"}));
        CAPTURE(seed(), offset, verified.out, verified.err, dumped.err);
        REQUIRE(verified.status <= 1);
        REQUIRE(dumped.status <= 1);
        REQUIRE(events.starts_with(dumped.out));
        const bool whole = dumped.status == 0 && dumped.out == events;
        // A flip in a commit number can pass for a crash just before the last commit.
        REQUIRE((whole || verified.status == 1 ||
                 (offset < 2 * page_bytes && offset % page_bytes == 144)));
        if (whole) {
            ++outcomes[verified.status == 0 ? "harmless" : "reported by verify alone"];
        } else {
            ++outcomes[dumped.status == 0 ? "dump ended early" : "reported by dump"];
        }
    }
    fmt::print("flipped bits: {}\n", outcomes);
    CHECK(outcomes["reported by dump"] > 0);
}

} // namespace feedlog::test
