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
    if (file.rules.figures.empty()) return;
    throw std::invalid_argument(R"("figures" is for a command, and abba.json has a worker)");
  }
  if (!space_of(tonight.plain).weights.empty()) return;
  for (const results::NightCell& cell : night.unfinished_cells()) {
    if (results::figure_of(cell.cell)) continue;
    const Placement placement(first_that_suits(processors, cell.gpu), file.rules, night.uid());
    const Words figures = file.rules.figures.empty()
                              ? figures_to_measure(host, night, tonight, cell, placement)
                              : file.rules.figures;
    if (night.count_cells() + figures.size() > kMostNightCells + 1) {
      throw std::invalid_argument(
          fmt::format(R"(the command's figures make more than {} cells; pick some with "figures")",
                      kMostNightCells));
    }
    night.split_cell(cell, figures);
  }
}

std::vector<Task> join_figures(std::vector<Task> tasks) {
  std::vector<Task> joined;
  std::map<std::pair<std::string, sdk::Json>, size_t> places;  // By GPU, and cell without figure.
  for (Task& task : tasks) {
    sdk::Cell cell = task.cell.cell;
    if (!task.engine.is_worker() && cell.extra.contains("figure")) cell.extra.erase("figure");
    const auto [place, is_new] = places.try_emplace({task.cell.gpu, cell}, joined.size());
    (is_new ? joined : joined[place->second].other_figures).push_back(std::move(task));
  }
  return joined;
}

}  // namespace abba::tuner
