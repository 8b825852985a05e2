#include "target.hpp"

#include <cstdint>
#include <cstdlib>

namespace {

const feedlog::fuzz::Target& chosen_target() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
    const char* const name = std::getenv("FUZZ_TARGET");
    for (const auto& target : feedlog::fuzz::targets) {
        if (name != nullptr && target.name == name) {
            return target;
        }
    }
    throw std::invalid_argument{"set FUZZ_TARGET to the name of a folder in fuzz/corpus"};
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    static const auto& target = chosen_target();
    target.run({reinterpret_cast<const char*>(bytes), size});
    return 0;
}
