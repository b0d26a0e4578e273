#include "results/store/rows/figures.hpp"

#include "results/store/select.hpp"

namespace abba::results {

std::vector<TrialFigure> trial_figures(Database& database, int64_t run) {
  return select<TrialFigure>(database, R"sql(
      SELECT c.model, c.device, json_type(c.environment, '$.better') IS NULL AS is_time, t.site,
             t.variant AS name, v.parameters, t.status, t.status AS fault, t.reason AS why,
             t.against, t.speedup, t.low, t.high, t.bit_exact, m.id AS comparison,
             m.purpose IS NOT 'single-runs' AS paired, c.environment,
             json_type(c.extra, '$.weights') IS NOT NULL AS is_weighted,
             (SELECT iif(value = t.variant, 'b', 'a') FROM json_each(b.variants)
              WHERE key = t.site) AS arm
      FROM trials t JOIN cells c ON c.id = t.cell_id
      JOIN sites s USING (cell_id, site) JOIN variants v USING (cell_id, site, variant)
      LEFT JOIN comparisons m ON m.id = coalesce(t.comparison_id,
        (SELECT comparison_id FROM tunings WHERE cell_id = c.id AND t.status = 'chosen'))
      LEFT JOIN plans b ON b.id = m.plan_b
      WHERE c.run_id = ? ORDER BY s.position, v.position)sql",
                             {run});
}

std::vector<PairedFigure> side_figures(Database& database, int64_t run) {
  std::vector<PairedFigure> figures;
  database.for_each_row(R"sql(
      SELECT c.model, c.device, json_type(c.environment, '$.better') IS NULL AS is_time, c.phase,
             c.batch, c.context, c.sampling, arm, m.id AS comparison,
             iif(arm = 'a', m.name_a, m.name_b) AS name, b.name_a AS against, b.verdict AS status,
             b.speedup, b.low, b.high, b.bit_exact, b.fault, b.message AS why, TRUE AS paired,
             c.environment
      FROM comparisons m, (SELECT 'a' AS arm UNION SELECT 'b')
      JOIN plans p ON p.id = iif(arm = 'a', m.plan_a, m.plan_b) JOIN cells c ON c.id = p.cell_id
      LEFT JOIN comparisons b ON b.id = m.id AND arm = 'b'
      WHERE m.run_id = ? ORDER BY m.id, arm)sql",
                        {run}, [&](const Json& row) {
                          PairedFigure& figure = figures.emplace_back();
                          read_row(row, figure);
                          for (const char* key : {"comparison", "arm", "model"}) {
                            figure.parameters[key] = row.at(key);
                          }
                          const std::string takes = command_takes(figure.environment);
                          for (const char* key : {"phase", "batch", "context", "sampling"}) {
                            figure.parameters[key] = has_axis(takes, key) ? row.at(key) : Json();
                          }
                        });
  return figures;
}

std::vector<ExportedFigure> benchmark_figures(Database& database, int64_t run) {
  std::vector<ExportedFigure> figures;
  database.for_each_row(R"sql(
      SELECT c.device, name, json_group_array(seconds) FILTER (WHERE seconds > 0) AS samples,
             counters AS metrics, max(error) AS failure
      FROM benchmarks b JOIN cells c ON c.id = b.cell_id
      WHERE run_id = ? AND coalesce(aggregate, 'median') = 'median'
      GROUP BY name ORDER BY min(b.id))sql",
                        {run}, [&](Json& row) {
                          row["samples"] = parse_json(text_or_empty(row["samples"]));
                          read_row(row, figures.emplace_back());
                        });
  return figures;
}

void for_each_imported_figure(Database& database, int64_t run, const FigureVisitor& visit) {
  database.for_each_row(R"sql(
      SELECT c.model, c.device, f.* FROM unpaired_figures f JOIN cells c ON c.id = f.cell_id
      WHERE c.id = (SELECT min(id) FROM cells WHERE run_id = ?) ORDER BY f.id)sql",
                        {run}, [&](const Json& row) {
                          ExportedFigure figure;
                          read_row(row, figure);
                          visit(figure);
                        });
}

std::vector<SampleRow> unspoiled_samples(Database& database, const PairedFigure& figure) {
  return select<SampleRow>(database, R"sql(
      SELECT seconds, metrics, started FROM raw_samples
      WHERE comparison_id = ? AND arm = ? AND spoiled IS NULL
      ORDER BY replicate_id, block, position)sql",
                           {or_null(figure.comparison), figure.arm});
}

}  // namespace abba::results
