#pragma once

// A cell's floating-point operations, against the device's peak.

#include <map>

#include "results/store/database.hpp"
#include "results/store/fields.hpp"

namespace abba::results {

// A speed in floating-point operations a second.
struct FlopRate {
  std::optional<double> flop_rate, peak_fraction;

  // Whether the operations take longer at the peak than the bytes do at the bandwidth.
  bool is_bound(std::optional<double> roofline_fraction) const {
    return peak_fraction > roofline_fraction.value_or(0);
  }

  ABBA_FIELDS(flop_rate, peak_fraction)
};

inline FlopRate against_peak(std::optional<double> rate, std::optional<double> peak) {
  return {rate, rate && peak > 0 ? std::optional(*rate / *peak) : std::nullopt};
}

struct Arithmetic {
  std::optional<double> peak_flop_rate;
  FlopRate run;
  std::map<std::string, double> flop_counts;  // By site.
};

// Of a tune's or a profile's cell.
Arithmetic read_arithmetic(Database& database, int64_t cell);

}  // namespace abba::results
