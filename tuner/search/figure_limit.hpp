#pragma once

#include <cmath>
#include <string>

namespace abba::tuner {

// What one of a command's figures must keep to, in the unit of its harness.
struct FigureLimit {
  enum class Kind { kAtLeast, kAtMost, kLossOfHigher, kLossOfLower };

  std::string figure;
  Kind kind = Kind::kAtMost;
  double value = 0;  // For a loss, a fraction of the baseline's figure.
  std::string text;  // As it was typed.

  bool is_loss() const { return kind == Kind::kLossOfHigher || kind == Kind::kLossOfLower; }

  // How far a figure is within the limit; below 0 if it breaks it. All three are logarithms.
  double room(double own, double baseline) const {
    constexpr double kRounding = 1e-12;
    switch (kind) {
      case Kind::kAtLeast: return kRounding + own - std::log(value);
      case Kind::kAtMost: return kRounding + std::log(value) - own;
      case Kind::kLossOfHigher: return kRounding + own - baseline - std::log1p(-value);
      case Kind::kLossOfLower: break;
    }
    return kRounding + baseline + std::log1p(value) - own;
  }
};

}  // namespace abba::tuner
