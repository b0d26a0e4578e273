#include <benchmark/benchmark.h>

#include <ctime>

unsigned long mix(unsigned long state);

// It reports CPU time, which other programs on the machine disturb less.
static void hash(benchmark::State& state) {
  while (state.KeepRunning()) {
    const std::clock_t start = std::clock();
    benchmark::DoNotOptimize(mix(1));
    state.SetIterationTime(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
}
BENCHMARK(hash)->Iterations(5)->UseManualTime()->Unit(benchmark::kMicrosecond);

BENCHMARK_MAIN();
