#include "results/reports/comparison_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/reports/json.hpp"

namespace abba::results {
namespace {

// The least is the worst. The view worst_comparisons has the same order.
int rank_of(const std::optional<Objection>& objection) {
  if (!objection) return 5;
  switch (objection->status) {
    case Status::kWrong: return 0;
    case Status::kSlower: return 1;
    case Status::kChangesBits: return 2;
    case Status::kInconclusive: return 4;
    default: return 3;
  }
}

}  // namespace

std::optional<Objection> worst_objection(std::span<const CellVerdict> compared,
                                         std::span<const SkippedCell> skipped) {
  const auto worst = std::ranges::min_element(compared, {}, [](const CellVerdict& cell) {
    const Speedup speedup = cell.speedup.value_or(Speedup{0, 0, 0});
    const bool undecided = cell.objection && cell.objection->status == Status::kInconclusive;
    return std::pair(rank_of(cell.objection), undecided ? speedup.low : speedup.estimate);
  });
  if (worst != compared.end()) {
    if (std::optional<Objection> objection = worst->objection) {
      if (compared.size() + skipped.size() > 1) {
        objection->why += fmt::format(" ({})", cell_in_words(worst->cell));
      }
      return objection;
    }
  }
  if (skipped.empty()) return std::nullopt;
  return Objection{Status::kInconclusive, fmt::format("not measured: {} ({})", skipped[0].why,
                                                      cell_in_words(skipped[0].cell))};
}

CompareReport read_compare_report(Database& database, int64_t run) {
  const WorstComparison worst = worst_comparison(database, run);
  CompareReport report{.cells = compared_cells(database, run),
                       .not_run = skipped_cells(database, run),
                       .verdict = worst.verdict,
                       .bit_exact = worst.bit_exact};
  std::vector<CellVerdict> verdicts;
  for (const ComparedCellRow& cell : report.cells) {
    CellVerdict& verdict = verdicts.emplace_back(CellVerdict{cell.cell});
    if (cell.fault) verdict.objection = {*cell.fault, cell.message};
    verdict.speedup = cell.speedup;
    if (cell.measuring_seconds) {
      report.measuring_seconds = report.measuring_seconds.value_or(0) + *cell.measuring_seconds;
    }
    if (cell.comparison != worst.comparison_id) continue;
    report.speedup = cell.speedup;
    report.subject = {cell.cell, cell.seeded, cell.environment_a};
  }
  if (const auto objection = worst_objection(verdicts, report.not_run)) {
    report.fault = objection->status;
    report.message = objection->why;
  }
  return report;
}

Json json_of(const CompareReport& report) {
  Json json = json_of<CompareReport>(report);
  if (report.subject) json.update(json_of(*report.subject));
  // A site's list with no value in it is unknown.
  for (Json& cell : json["cells"]) {
    for (Json& site : cell["sites"]) {
      for (Json& field : site) {
        if (field.is_array() && field.empty()) field = nullptr;
      }
    }
  }
  return json;
}

std::optional<std::string> figure_of(const sdk::Cell& cell) {
  if (!cell.extra.contains("figure")) return std::nullopt;
  return other_keys_of(cell).at("figure");
}

std::map<std::string, std::string> other_keys_of(const sdk::Cell& cell) {
  Json json = cell;
  for (const char* key : {"model", "phase", "batch", "context", "sampling"}) json.erase(key);
  std::map<std::string, std::string> keys;
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    keys[key] = value.is_string() ? text_or_empty(value) : to_text(value);
  }
  return keys;
}

std::string cell_in_words(const sdk::Cell& cell) {
  if (auto figure = figure_of(cell)) {
    const auto at = cell.extra.find("at");
    return at == cell.extra.end() ? *figure : fmt::format("{}, {}", *figure, text_or_empty(*at));
  }
  std::string words =
      fmt::format("{}{}{}, batch {}, context {}, {}", cell.model, cell.model.empty() ? "" : ": ",
                  cell.phase, cell.batch, cell.context, cell.sampling);
  for (const auto& [key, value] : other_keys_of(cell)) words += fmt::format(", {} {}", key, value);
  return words;
}

}  // namespace abba::results
