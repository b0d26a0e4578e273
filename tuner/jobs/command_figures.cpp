#include "tuner/jobs/command_figures.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/config_file.hpp"

namespace abba::tuner {
namespace {

using results::Figure;

constexpr size_t kMostFigures = 1000;
// Units are a factor of 1,000 apart, and code is seldom this much faster.
constexpr double kSuspiciousRatio = 100;

const Figure* figure_named(const CommandWorkers& side, const std::string& name) {
  const auto found = std::ranges::find(side.cells, name, &CommandCell::name);
  return found == side.cells.end() ? nullptr : &found->figure;
}

// Figures of one name are paired by their order, which holds only if neither side has more.
void require_as_many_namesakes(const Figure& figure, const CommandWorkers& a,
                               const CommandWorkers& b) {
  const auto count_in = [&](const CommandWorkers& side) {
    return std::ranges::count_if(side.cells, [&](const CommandCell& cell) {
      return cell.figure.given_name() == figure.given_name();
    });
  };
  if (count_in(b) == 0 || count_in(a) == count_in(b)) return;
  throw std::invalid_argument(fmt::format(
      "A has {} and B {} of the name '{}', so there is no telling which figures are pairs; give "
      "each its own name, or pick others with --figure",
      count_in(a), count_in(b), figure.given_name()));
}

// As in "n_threads (A 4, B 8)". Builds are meant to differ, and devices have a note of their own.
std::vector<std::string> differing_settings(const sdk::Json& a, const sdk::Json& b) {
  std::map<std::string, std::array<std::string, 2>> settings;
  for (size_t side = 0; side < 2; ++side) {
    for (const auto& item : (side == 0 ? a : b).items()) {
      settings[item.key()][side] = base::to_text(item.value());
    }
  }
  std::vector<std::string> differing;
  for (const auto& [key, values] : settings) {
    if (values[0] == values[1] || key.starts_with("build_") || key == "gpu_info") continue;
    differing.push_back(fmt::format("{} (A {:.100}, B {:.100})", key,
                                    values[0].empty() ? "none" : values[0],
                                    values[1].empty() ? "none" : values[1]));
  }
  return differing;
}

std::vector<std::string> differences_between(const Figure& a, const Figure& b) {
  std::vector<std::string> notes;
  if (const auto settings = differing_settings(a.parameters, b.parameters); !settings.empty()) {
    notes.push_back(fmt::format("the sides' settings differ: {}", fmt::join(settings, ", ")));
  }
  if (a.unit != b.unit) {
    notes.push_back(fmt::format("B's '{}' is converted from {} to A's unit, {}", a.name,
                                b.unit.empty() ? "no unit" : b.unit,
                                a.unit.empty() ? "none" : a.unit));
  }
  const double ratio = b.seconds.value_or(1) / a.seconds.value_or(1);
  if (const double factor = std::max(ratio, 1 / ratio); factor >= kSuspiciousRatio) {
    notes.push_back(fmt::format(
        "warning: the sides' '{}' differ {:.0f}-fold; check that both use the same unit and do the "
        "same work",
        a.name, factor));
  }
  return notes;
}

}  // namespace

std::vector<CommandCell> wanted_cells(const std::vector<std::string>& wanted,
                                      std::vector<CommandCell> cells) {
  std::vector<std::string> names(cells.size());
  std::ranges::transform(cells, names.begin(), &CommandCell::name);
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) > 0) continue;
    throw std::invalid_argument(fmt::format("the command has no figure '{}'; the nearest is '{}'",
                                            name, base::nearest_word(name, names)));
  }
  std::erase_if(cells, [&](const CommandCell& cell) {
    return !wanted.empty() && std::ranges::count(wanted, cell.name()) == 0;
  });
  if (cells.size() <= kMostFigures) return cells;
  throw std::invalid_argument(
      fmt::format("the command gives more than {} figures; pick some with --figure", kMostFigures));
}

void compare_commands(const CommandWorkers& a, const CommandWorkers& b,
                      const std::vector<std::string>& wanted, SharedRuns& shared_runs,
                      CompareRequest& request) {
  if (a.format != b.format) {
    throw std::invalid_argument(
        fmt::format("A's figure would be from {} and B's from {}; choose with --figure-from",
                    Source{a.format}.spelling(), Source{b.format}.spelling()));
  }
  request.worker_a = a.source;
  request.worker_b = b.source;
  request.cells.clear();
  request.profile = false;  // A command has no kernels to list.
  request.kept_runs = [&shared_runs, own = a.cells.at(0).cell,
                       of_others = request.kept_runs](const sdk::Cell& cell) {
    if (cell.batch != own.batch || cell.context != own.context) return of_others(cell);
    return shared_runs.pairs_kept(results::figure_of(cell).value_or(""));
  };
  const auto note = [&](const std::string& text) {
    if (std::ranges::count(request.notes, text) == 0) request.notes.push_back(text);
  };
  // These go last, since a failed run costs the values that were kept for later cells.
  std::vector<sdk::Cell> troubled;
  std::string first_trouble;
  for (const auto& [of_a, cell, stated] : wanted_cells(wanted, a.cells)) {
    require_as_many_namesakes(of_a, a, b);
    const Figure* of_b = figure_named(b, of_a.name);
    if (of_b != nullptr && of_a.failure.empty() && of_b->failure.empty()) {
      request.cells.push_back(cell);
      shared_runs.expect(of_a.name);
      for (const std::string& text : differences_between(of_a, *of_b)) note(text);
      continue;
    }
    troubled.push_back(cell);
    if (!first_trouble.empty()) continue;
    first_trouble = fmt::format("{}: {}", of_a.name,
                                !of_a.failure.empty() ? "in A, " + of_a.failure
                                : of_b == nullptr     ? "only A has it"
                                                      : "in B, " + of_b->failure);
  }
  if (request.cells.empty()) {
    throw std::runtime_error("the commands share no figure; " + first_trouble);
  }
  request.cells.insert(request.cells.end(), troubled.begin(), troubled.end());
  for (const CommandCell& cell : b.cells) {
    if (!wanted.empty() || figure_named(a, cell.name()) != nullptr) continue;
    if (a.breaks_off) {
      request.cells.push_back(cell.cell);
    } else {
      note(cell.name() + " is not compared: only B has it");
    }
  }
  if (a.breaks_off || b.breaks_off)
    note("a command's output breaks off, so figures may be missing");
}

}  // namespace abba::tuner
