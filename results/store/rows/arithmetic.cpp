#include "results/store/rows/arithmetic.hpp"

#include "results/store/arithmetic_names.hpp"

#include "results/store/select.hpp"

namespace abba::results {

Arithmetic read_arithmetic(Database& database, int64_t cell) {
  using Counters = std::map<std::string, double>;
  const auto counters_of = [&](const char* name) {
    return select_first<Counters>(
               database,
               "SELECT counters FROM benchmarks WHERE cell_id = ? AND name = ? ORDER BY id DESC",
               {cell, name})
        .value_or(Counters());
  };
  const auto rate_of = [&](const char* name) -> std::optional<double> {
    const Counters counters = counters_of(name);
    if (!counters.contains("flop_rate")) return std::nullopt;
    return counters.at("flop_rate");
  };
  const std::optional<double> peak = rate_of(kPeakBenchmark);
  return {peak, against_peak(rate_of(kRunBenchmark), peak), counters_of(kSitesBenchmark)};
}

}  // namespace abba::results
