#include "results/store/rows/runs.hpp"

#include <fmt/format.h>

#include "results/store/command_tunes.hpp"
#include "results/store/select.hpp"

namespace abba::results {

RunRow run_row(Database& database, std::optional<int64_t> run) {
  std::optional<RunRow> row = select_first<RunRow>(
      database, "SELECT id AS run, * FROM runs WHERE id = coalesce(?, (SELECT max(id) FROM runs))",
      {or_null(run)});
  if (!row) {
    throw std::invalid_argument(fmt::format("database '{}' has no run{}", database.path(),
                                            run ? fmt::format(" {}", *run) : "s"));
  }
  row->state = true_state(row->state, row->host, row->uid);
  return std::move(*row);
}

int64_t count_runs(Database& database) {
  return select<int64_t>(database, "SELECT count(*) FROM runs").at(0);
}

std::vector<RunRow> unfinished_tunes(Database& database) {
  std::vector<RunRow> runs = select<RunRow>(
      database,
      "SELECT id AS run, * FROM runs WHERE kind = 'tune' AND state != 'complete' ORDER BY id DESC");
  std::erase_if(runs, [](const RunRow& run) {
    if (run.settings.contains("night")) return true;  // Its night resumes it.
    // A run that another host left as running may have been pre-empted there.
    return run.host == base::host_name() &&
           true_state(run.state, run.host, run.uid) == RunState::kRunning;
  });
  return runs;
}

std::vector<RunSummary> list_runs(Database& database, std::optional<int64_t> limit) {
  std::vector<RunSummary> runs = select<RunSummary>(database, R"sql(
      SELECT s.*, (SELECT coalesce(json_extract(environment, '$.takes'), 'neither') FROM cells
                   WHERE run_id = s.id AND json_extract(environment, '$.figure_from') IS NOT NULL)
                  AS command_takes
      FROM run_summaries s
      WHERE id >= (SELECT min(id) FROM (SELECT id FROM runs ORDER BY id DESC LIMIT ?))
      ORDER BY id)sql",
                                                    {limit.value_or(-1)});
  for (RunSummary& run : runs) {
    run.state = true_state(run.state, run.host, run.uid);
    if (!run.command_takes.empty()) run.figure = figure_of_tune(database, run.id);
  }
  return runs;
}

std::optional<sdk::Cell> cell_in_row(const Json& row) {
  Json cell = row.at("extra");
  if (cell.is_null()) return std::nullopt;
  for (const char* key : {"model", "phase", "batch", "context", "sampling"})
    cell[key] = row.at(key);
  return cell.get<sdk::Cell>();
}

CellRow first_cell(Database& database, int64_t run) {
  CellRow cell;
  database.for_each_row("SELECT * FROM cells WHERE run_id = ? ORDER BY id LIMIT 1", {run},
                        [&](const Json& row) {
                          read_row(row, cell);
                          read_column(row, "id", cell.id);
                          cell.cell = cell_in_row(row);
                        });
  return cell;
}

Sampling read_sampling(Database& database, int64_t run) {
  // A command's single runs are no blocks, but a worker's are.
  constexpr const char* kBlocks = R"sql(
      SELECT count(*) / 4 AS blocks, count(spoiled) / 4 AS spoiled_blocks FROM raw_samples
      WHERE run_id = ?1 AND (purpose != 'single-runs' OR NOT EXISTS (
        SELECT 1 FROM cells
        WHERE run_id = ?1 AND json_type(environment, '$.figure_from') IS NOT NULL)))sql";
  auto sampling = select<Sampling>(database, kBlocks, {run}).at(0);
  sampling.metrics = select<MetricRange>(database, R"sql(
      SELECT m.name, m.unit, min(e.value) AS least, max(e.value) AS most
      FROM raw_samples s, json_each(s.metrics) e
      JOIN metrics m ON m.run_id = s.run_id AND m.name = e.key
      WHERE s.run_id = ? GROUP BY m.name)sql",
                                         {run});
  return sampling;
}

VerifyReport read_verify_report(Database& database, int64_t cell) {
  return {select<CheckRow>(database, "SELECT * FROM checks WHERE cell_id = ? ORDER BY id", {cell})};
}

BenchReport read_bench_report(Database& database, int64_t cell) {
  return {select<Benchmark>(database, "SELECT * FROM benchmarks WHERE cell_id = ? ORDER BY id",
                            {cell})};
}

}  // namespace abba::results
