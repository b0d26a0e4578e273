#include <fmt/format.h>

#include "cli/print/run.hpp"
#include "cli/print/text.hpp"

namespace abba::cli {
namespace {

using results::Against;
using results::NightCellRow;

std::string what_is(const NightCellRow& row) {
  const sdk::Cell& cell = row.cell;
  // A command knows no phase or sampling, and is given a batch or a context only if it asks.
  if (const auto figure = results::figure_of(cell);
      !row.command_takes.empty() || (figure && cell.model.empty())) {
    std::string words = figure.value_or(row.workload);
    for (const auto& [name, axis] :
         {std::pair("batch", &sdk::Cell::batch), {"context", &sdk::Cell::context}}) {
      const bool is_taken =
          !row.command_takes.empty() && results::has_axis(row.command_takes, name);
      if (is_taken || cell.*axis != sdk::Cell().*axis)
        words += fmt::format(", {} {}", name, cell.*axis);
    }
    return words;
  }
  std::string name = cell.model.empty() ? row.workload : cell.model;
  if (!name.empty()) name += row.seeded == true ? "*, " : ", ";
  name += fmt::format("{}, batch {}, context {}, {}", cell.phase, cell.batch, cell.context,
                      cell.sampling);
  for (const auto& [key, value] : results::other_keys_of(cell)) {
    if (key != "sampling_seed") name += fmt::format(", {} {}", key, value);
  }
  return name;
}

std::string gain_of(const NightCellRow& cell) {
  if (!cell.plan || cell.plan->empty()) return kUnknown;
  const bool is_baseline = cell.speedup && cell.speedup->low == 1 && cell.speedup->high == 1;
  return is_baseline ? "none" : speedup(cell.speedup);
}

std::string result_against(const NightCellRow& cell, Against against) {
  for (const results::NightComparisonRow& comparison : cell.comparisons) {
    if (comparison.against != against || !comparison.verdict) continue;
    return text(comparison.verdict) + ' ' + speedup(comparison.speedup);
  }
  return kUnknown;
}

std::string commits_of(const results::FindingRow& finding) {
  if (finding.from_commit.empty() || finding.to_commit.empty()) return kUnknown;
  return fmt::format("{:.12}..{:.12}", finding.from_commit, finding.to_commit);
}

// A line for each cause, since one often holds for every cell.
void print_gaps(const std::vector<NightCellRow>& cells) {
  std::map<std::string, std::string> positions;
  for (const NightCellRow& cell : cells) {
    const auto add = [&](const std::string& cause) {
      std::string& list = positions[cause];
      list += (list.empty() ? "" : ", ") + text(cell.position);
    };
    if (!cell.error.empty()) add("Failed: " + cell.error);
    for (const results::NightComparisonRow& comparison : cell.comparisons) {
      if (comparison.missing.empty() || !cell.plan) continue;
      add(fmt::format("Not measured against {}: {}", text(comparison.against), comparison.missing));
    }
  }
  for (const auto& [cause, list] : positions) print_line(fmt::format("{} (cell {})", cause, list));
}

}  // namespace

void print_details(const results::NightReport& night, const results::RunReport&) {
  const std::string commit =
      night.commit.empty() ? "" : fmt::format(" at commit {:.12}", night.commit);
  print_line(fmt::format("Night '{}'{}; the reference is {}", text(night.name), commit,
                         night.reference.empty() ? "not set" : night.reference));
  print_line();
  std::vector<Row> cells{{"cell", "what", "device", "state", "tune", "gain from tuning", "speed",
                          "against last night", "against the reference"}};
  bool seeded = false;
  for (const NightCellRow& cell : night.cells) {
    seeded = seeded || cell.seeded == true;
    cells.push_back(
        {text(cell.position), what_is(cell), text(cell.device), text(cell.state), text(cell.tune),
         gain_of(cell), speed_text(cell.figure, cell.tokens_per_second),
         result_against(cell, Against::kLastNight), result_against(cell, Against::kReference)});
  }
  print_table(cells);
  if (seeded) print_line("* Seeded random weights.");
  print_line();

  std::vector<Row> findings{{"cell", "kind", "fails", "commits", "run", "what"}};
  for (const results::FindingRow& finding : night.findings) {
    findings.push_back({text(finding.position), text(finding.kind), yes_or_no(finding.fails),
                        commits_of(finding), text(finding.run), finding.message});
  }
  print_section("Findings", findings);
  if (night.findings.empty()) print_line("No findings.");
  print_gaps(night.cells);
}

}  // namespace abba::cli
