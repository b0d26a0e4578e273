#include "tuner/jobs/nightly/figures.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace abba::tuner {
namespace {

// One that vanished since last night keeps its cell for a night, in which it fails.
Words figures_to_measure(const Host& night_host, results::NightLog& night, const Engine& tonight,
                         const results::NightCell& cell, const Placement& placement) {
  Host host;  // Its turn on the GPU must end before the cells begin.
  host.say = night_host.say;
  Words figures;
  try {
    figures = placement.figures_of(host, tonight, cell.cell);
  } catch (const Fault& fault) {
    host.say(fmt::format("could not list the command's figures: {}", fault.what()));
  }
  for (const std::string& figure : night.figures_of_last_night(cell)) {
    if (std::ranges::count(figures, figure) == 0) figures.push_back(figure);
  }
  return figures;
}

}  // namespace

void split_cells_by_figure(const Host& host, results::NightLog& night, const NightFile& file,
                           const Engine& tonight, const std::vector<Processor>& processors) {
  if (tonight.is_worker()) {
    if (file.figures.empty()) return;
    throw std::invalid_argument(R"("figures" is for a command, and abba.json has a worker)");
  }
  for (const results::NightCell& cell : night.unfinished_cells()) {
    if (results::figure_of(cell.cell)) continue;
    const Placement placement(first_that_suits(processors, cell.gpu), file.rules, night.uid());
    const Words figures = file.figures.empty()
                              ? figures_to_measure(host, night, tonight, cell, placement)
                              : file.figures;
    if (night.count_cells() + figures.size() > kMostNightCells + 1) {
      throw std::invalid_argument(
          fmt::format(R"(the command's figures make more than {} cells; pick some with "figures")",
                      kMostNightCells));
    }
    night.split_cell(cell, figures);
  }
}

}  // namespace abba::tuner
