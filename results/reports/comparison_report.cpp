#include "results/reports/comparison_report.hpp"

#include <fmt/format.h>

#include "results/reports/run_report.hpp"

namespace abba::results {
namespace {

constexpr const char* kCells = R"sql(
    SELECT m.id AS comparison, name_a AS a, name_b AS b, verdict, speedup, low, high, threshold,
           replicates, seconds_a, seconds_b, measuring_seconds, bit_exact, same_tokens, fault,
           message, pa.variants AS plan_a, pb.variants AS plan_b, a.environment AS environment_a,
           b.environment AS environment_b, a.seeded, a.extra AS cell, a.model, a.phase, a.batch,
           a.context, a.sampling
    FROM comparisons m JOIN plans pa ON pa.id = m.plan_a JOIN cells a ON a.id = pa.cell_id
    JOIN plans pb ON pb.id = m.plan_b JOIN cells b ON b.id = pb.cell_id
    WHERE m.run_id = ? AND purpose = 'compare' ORDER BY m.id)sql";

constexpr const char* kSummary = R"sql(
    SELECT w.comparison_id, w.verdict, e.bit_exact
    FROM worst_comparisons w LEFT JOIN comparisons e ON e.id = w.least_exact_id
    WHERE w.run_id = ?)sql";

Json cells_of(Database& database, const Json& run) {
  Json cells = database.query(kCells, {run});
  for (Json& cell : cells) {
    nest_speedup(cell);
    for (const char* key : {"model", "phase", "batch", "context", "sampling"}) {
      cell["cell"][key] = cell[key];
      cell.erase(key);
    }
    const Json id = cell["comparison"];
    cell["notes"] = database.query(
        "SELECT kind, text FROM comparison_notes WHERE comparison_id = ? ORDER BY id", {id});
    cell["sites"] =
        database.query("SELECT * FROM site_changes WHERE comparison_id = ? ORDER BY id", {id});
    for (Json& site : cell["sites"]) {
      nest_speedup(site);
      for (const char* key : {"id", "comparison_id"}) site.erase(key);
    }
  }
  return cells;
}

}  // namespace

void add_compare(Database& database, Json& report) {
  const Json run = report["run"], cells = cells_of(database, run);
  const Json skipped =
      database.query("SELECT cell, why FROM skipped_cells WHERE run_id = ? ORDER BY id", {run});
  const Json summary = database.query(kSummary, {run}).at(0);
  Json worst, seconds;
  for (const Json& cell : cells) {
    if (cell["comparison"] == summary["comparison_id"]) worst = cell;
    if (const auto spent = maybe<double>(cell["measuring_seconds"])) {
      seconds = maybe<double>(seconds).value_or(0) + *spent;
    }
  }
  for (const char* key : {"speedup", "fault", "message"}) report[key] = worst[key];
  for (const char* key : {"verdict", "bit_exact"}) report[key] = summary[key];
  report.update({{"cells", cells}, {"not_run", skipped}, {"measuring_seconds", seconds}});
  if (!cells.empty()) {
    report.update({{"cell", worst["cell"]},
                   {"seeded", worst["seeded"]},
                   {"environment", worst["environment_a"]}});
  }
  if (worst["fault"].is_null() && !skipped.empty()) {
    report["fault"] = Status::kInconclusive;
    report["message"] = fmt::format("not measured: {} ({})", text_or_empty(skipped[0]["why"]),
                                    cell_in_words(skipped[0]["cell"]));
  } else if (!worst["fault"].is_null() && cells.size() + skipped.size() > 1) {
    report["message"] =
        fmt::format("{} ({})", text_or_empty(worst["message"]), cell_in_words(worst["cell"]));
  }
}

std::optional<Objection> worst_objection(Database& database, int64_t run) {
  Json report = {{"run", run}};
  add_compare(database, report);
  if (report["fault"].is_null()) return std::nullopt;
  return Objection{report["fault"].get<Status>(), text_or_empty(report["message"])};
}

std::string cell_in_words(const Json& cell) {
  if (cell.contains("figure")) return text_or_empty(cell["figure"]);  // Of a plain command.
  Json rest = cell;
  const auto take = [&](const std::string& key) {
    const Json value = rest[key];
    rest.erase(key);
    return value.is_string() || value.is_null() ? text_or_empty(value) : to_text(value);
  };
  std::string words = take("model");
  words += fmt::format("{}{}, batch {}, context {}, {}", words.empty() ? "" : ": ", take("phase"),
                       take("batch"), take("context"), take("sampling"));
  while (!rest.empty()) {
    const std::string key = rest.begin().key();
    words += fmt::format(", {} {}", key, take(key));
  }
  return words;
}

}  // namespace abba::results
