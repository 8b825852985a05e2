#include "sample_file.hpp"
#include "support/catch.hpp"
#include "support/effort.hpp"
#include "support/scratch.hpp"

#include <feedlog/text.hpp>

#include <random>

namespace feedlog::test {

TEST_CASE("a flipped bit in any key gives an error or the right answer", "[soak]") {
    keep_scratch_in_memory();
    const fuzz::SampleFile& sample = fuzz::SampleFile::get();
    const Scratch scratch;
    std::mt19937_64 random{seed()};
    const std::size_t step = rounds(IS_SANITIZED ? 997 : 23, 1);
    std::size_t bit = random() % step;
    fuzz::for_each_stored(sample.closed, [&](Record record) {
        // The two bytes before a key are its size.
        const auto start = static_cast<std::size_t>(record.key.data() - sample.closed.data()) - 2;
        const std::size_t bits = 8 * (2 + record.key.size());
        for (; bit < bits; bit += step) {
            CAPTURE(seed(), printable(record.key), bit);
            std::string bytes = sample.closed;
            bytes[start + bit / 8] = static_cast<char>(bytes[start + bit / 8] ^ 1 << bit % 8);
            write_file(scratch / "log", bytes);
            std::vector<std::string> state;
            try {
                state =
                    fuzz::state_of(Log::open(scratch / "log", fuzz::sample_options(Access::read)));
            } catch (const Error& error) {
                REQUIRE(error.code() == ErrorCode::damaged);
            }
            for (std::size_t read = 0; read < state.size(); ++read) {
                CAPTURE(read, state[read]);
                REQUIRE((state[read] == sample.state[read] || state[read] == "damaged"));
            }
        }
        bit -= bits;
    });
}

} // namespace feedlog::test
