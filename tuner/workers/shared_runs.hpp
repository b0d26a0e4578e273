#pragma once

#include <array>
#include <deque>
#include <utility>

#include "results/store/records.hpp"

namespace abba::tuner {

// One run of a command gives all its figures, but a comparison takes its cells in turn. This keeps
// each side's values for the other cells. The sides' nth values were measured next
// to each other, so they are a pair for any cell.
class SharedRuns {
 public:
  void expect(const std::string& figure) { figures_[figure]; }

  void keep(results::Side side, const std::string& figure, const sdk::Timing& timing) {
    const auto found = figures_.find(figure);
    if (found != figures_.end() && figure != current_) found->second.of(side).push_back(timing);
  }

  std::optional<sdk::Timing> take(results::Side side, const std::string& figure) {
    Kept& kept = figures_[figure];
    // If one side gave the figure less often, there is no telling which values are pairs.
    if (std::exchange(current_, figure) != figure && kept.sides[0].size() != kept.sides[1].size()) {
      kept.sides = {};
    }
    if (kept.of(side).empty()) return std::nullopt;
    sdk::Timing timing = kept.of(side).front();
    kept.of(side).pop_front();
    return timing;
  }

  // How many pairs are waiting for this figure.
  size_t pairs_kept(const std::string& figure) {
    const auto& [a, b] = figures_[figure].sides;
    return a.size() == b.size() ? a.size() : 0;
  }

  // After a run has failed, and so put the sides out of step.
  void forget() {
    for (auto& [figure, kept] : figures_) kept.sides = {};
  }

 private:
  struct Kept {
    std::array<std::deque<sdk::Timing>, 2> sides;

    std::deque<sdk::Timing>& of(results::Side side) { return sides[static_cast<size_t>(side)]; }
  };

  std::map<std::string, Kept> figures_;
  std::optional<std::string> current_;  // The figure that is being measured.
};

}  // namespace abba::tuner
