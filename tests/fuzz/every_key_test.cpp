#include "sample_file.hpp"
#include "storage/keys.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"
#include "support/scratch.hpp"

#include <feedlog/files.hpp>
#include <feedlog/text.hpp>

namespace feedlog::test {

namespace {

void check_state_is_right_or_damaged(const std::string& path) try {
    const auto state = fuzz::state_of(Log::open(path, fuzz::sample_options(Access::read)));
    for (std::size_t read = 0; read < state.size(); ++read) {
        CAPTURE(read, state[read]);
        REQUIRE((state[read] == fuzz::SampleFile::get().state[read] || state[read] == "damaged"));
    }
} catch (const Error& error) {
    REQUIRE(error.code() == ErrorCode::damaged);
}

void check_repair_restores_all(const std::string& path) {
    const Log log = Log::open(path, fuzz::sample_options(Access::write));
    const Verdict verdict = repair(log);
    CAPTURE(to_json(verdict));
    REQUIRE(verdict.damage.empty());
    REQUIRE(fuzz::state_of(log) == fuzz::SampleFile::get().state);
    REQUIRE((fuzz::events_in(log) == fuzz::SampleFile::get().when_closed));
}

} // namespace

TEST_CASE("a flipped bit in any key gives an error or the right answer until a repair", "[soak]") {
    keep_scratch_in_memory();
    const std::string& sound = fuzz::SampleFile::get().closed;
    const Scratch scratch;
    const std::size_t step = rounds(IS_SANITIZED ? 997 : 47, 1);
    std::size_t bit = seed() % step;
    fuzz::for_each_stored(sound, [&](Record record) {
        // The two bytes before a key are its size.
        const auto start = static_cast<std::size_t>(record.key.data() - sound.data()) - 2;
        const std::size_t bits = 8 * (2 + record.key.size());
        for (; bit < bits; bit += step) {
            CAPTURE(seed(), printable(record.key), bit);
            std::string bytes = sound;
            bytes[start + bit / 8] = static_cast<char>(bytes[start + bit / 8] ^ 1 << bit % 8);
            write_file(scratch / "log", bytes);
            check_state_is_right_or_damaged(scratch / "log");
            // Opening needs the stamps, and the records of the whole file, which come first.
            if (bit >= 16 && record.key >= keys::upkeep_table &&
                record.key != keys::stamps.back()) {
                check_repair_restores_all(scratch / "log");
            }
        }
        bit -= bits;
    });
}

} // namespace feedlog::test
