#pragma once

// A cell's floating-point operations have no columns of their own. They are the counters of rows of
// `benchmarks` with these names, and the newest of a name counts.

namespace abba::results {

inline constexpr const char* kPeakBenchmark = "peak";    // flop_rate
inline constexpr const char* kRunBenchmark = "run";      // flop_rate, of the profiled or tuned plan
inline constexpr const char* kSitesBenchmark = "sites";  // each one's operations in a step

}  // namespace abba::results
