#include "harness/round.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace feedlog::bench {
namespace {

bool failed = false;

void play_round(benchmark::State& state, const std::vector<Side>& sides) {
    for ([[maybe_unused]] auto once : state) {
        try {
            for (const Side& side : sides) {
                for (const auto& [figure, value] : side.measure()) {
                    state.counters[side.name + '.' + figure] = value;
                }
            }
        } catch (const std::exception& error) {
            failed = true;
            state.SkipWithError(error.what());
        }
    }
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the library keeps what it registers.
auto* add(const std::string& name, std::vector<Side> sides) {
    auto round = [sides = std::move(sides)](benchmark::State& state) mutable {
        play_round(state, sides);
        std::rotate(sides.begin(), sides.begin() + 1, sides.end());
    };
    return benchmark::RegisterBenchmark(name.c_str(), round)->Iterations(1);
}

} // namespace

void compare(const std::string& name, std::vector<Side> sides) {
    add(name, std::move(sides));
}

void measure_once(const std::string& name, std::function<Figures()> measure) {
    add(name, {{"feedlog", std::move(measure)}})->Repetitions(1);
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

void expect(bool holds, const std::string& fault) {
    if (!holds) {
        throw std::runtime_error{fault};
    }
}

double percentile(std::vector<double> samples, double share) {
    expect(!samples.empty(), "there are no samples");
    std::ranges::sort(samples);
    const double rank = std::ceil(share * static_cast<double>(samples.size()));
    return samples[static_cast<std::size_t>(rank) - 1];
}

} // namespace feedlog::bench

int main(int argc, char** argv) {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
        return 2;
    }
    feedlog::bench::register_rows();
    return benchmark::RunSpecifiedBenchmarks() == 0 || feedlog::bench::failed ? 1 : 0;
}
