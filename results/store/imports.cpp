#include "results/store/imports.hpp"

#include "results/store/cell_log.hpp"
#include "results/store/select.hpp"

namespace abba::results {

std::optional<int64_t> earlier_import(Database& database, const Import& import) {
  const Json found = database.query(
      "SELECT min(run_id) AS run FROM imports JOIN cells ON id = cell_id "
      "WHERE (checksum, model, device) IS (?, ?, ?)",
      {import.checksum, import.set.model, Json(import.set.environment).value("device", "")});
  return maybe<int64_t>(found[0]["run"]);
}

int64_t record_import(Database& database, const Import& import, const Json& settings) {
  int64_t run = 0;
  database.transaction([&] {
    RunLog log(database, RunKind::kImport, settings);
    run = log.id();
    const CellLog recorded(log, "", import.set.environment);
    const int64_t cell = cell_of_run(database, run).value_or(0);
    database.update("cells", cell, {{"model", import.set.model}});
    database.insert("imports", {{"cell_id", cell},
                                {"file", import.file},
                                {"format", import.format},
                                {"checksum", import.checksum},
                                {"interrupted", import.interrupted},
                                {"parameters", import.parameters}});
    for (const Figure& figure : import.set.figures) {
      database.insert("unpaired_figures", {{"cell_id", cell},
                                           {"name", figure.name},
                                           {"parameters", figure.parameters},
                                           {"seconds", or_null(figure.seconds)},
                                           {"samples", figure.samples},
                                           {"metrics", figure.metrics},
                                           {"failure", figure.failure},
                                           {"measured", figure.measured}});
    }
    log.finish(RunState::kComplete, "");
  });
  return run;
}

ImportReport read_import_report(Database& database, int64_t cell, ImportedFigures figures) {
  auto report = select<ImportReport>(database,
                                     "SELECT file, format, interrupted, parameters, model, "
                                     "json_extract(environment, '$.objective') AS objective "
                                     "FROM imports JOIN cells ON id = cell_id WHERE cell_id = ?",
                                     {cell})
                    .at(0);
  if (figures == ImportedFigures::kLeftOut) return report;
  report.figures = select<FigureRow>(
      database,
      "SELECT name, parameters, seconds, metrics, failure, measured FROM unpaired_figures "
      "WHERE cell_id = ? ORDER BY id",
      {cell});
  return report;
}

}  // namespace abba::results
