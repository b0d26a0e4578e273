#include "results/store/command_tunes.hpp"

#include "results/store/select.hpp"

namespace abba::results {

std::vector<EarlierTrial> trials_to_go_on_from(Database& database, int64_t cell,
                                               BitsPolicy policy) {
  return select<EarlierTrial>(database, R"sql(
      SELECT last.run_id AS run, t.* FROM (
        SELECT c.run_id, u.* FROM cells this
        JOIN cells c USING (model, device, phase, batch, context, sampling, extra)
        JOIN tunings u ON u.cell_id = c.id
        JOIN runs r ON r.id = c.run_id AND r.state = 'complete'
        WHERE this.id = ?1 ORDER BY r.finished DESC, r.id DESC LIMIT 1) last
      JOIN trials t ON t.cell_id = last.cell_id
      JOIN variants old ON (old.cell_id, old.site, old.variant) = (t.cell_id, t.site, t.variant)
      JOIN variants v ON (v.cell_id, v.site, v.variant) = (?1, t.site, t.variant)
      WHERE last.ending IN ('budget', 'max-variants') AND last.bits_policy = ?2
        AND v.fingerprint IS old.fingerprint
      ORDER BY t.speedup DESC, v.position)sql",
                              {cell, policy});
}

std::vector<TunedFigure> tuned_figures(Database& database, int64_t cell) {
  return select<TunedFigure>(database, R"sql(
      SELECT substr(m.name, length(?2) + 1) AS name, m.unit,
             avg(e.value) FILTER (WHERE arm = 'a') AS baseline,
             avg(e.value) FILTER (WHERE arm = 'b') AS chosen
      FROM tunings t JOIN raw_samples s ON s.comparison_id = t.comparison_id, json_each(s.metrics) e
      JOIN metrics m ON m.run_id = s.run_id AND m.name = e.key
      WHERE t.cell_id = ?1 AND instr(m.name, ?2) = 1 GROUP BY m.name)sql",
                             {cell, std::string(kFigureMetric)});
}

std::optional<StatedFigure> figure_of_tune(Database& database, int64_t run) {
  const Json found = database.query(R"sql(
      SELECT m.seconds_b, c.environment FROM cells c JOIN tunings t ON t.cell_id = c.id
      JOIN comparisons m ON m.id = t.comparison_id
      WHERE c.run_id = ? AND json_type(c.extra, '$.weights') IS NULL)sql",
                                    {run});
  if (found.empty()) return std::nullopt;
  return stated_figure(maybe<double>(found[0]["seconds_b"]),
                       found[0]["environment"].get<sdk::Environment>());
}

std::optional<BestSoFar> best_so_far(Database& database, int64_t cell) {
  return select_first<BestSoFar>(database, R"sql(
      SELECT t.variant, m.title AS command, t.speedup, t.low, t.high
      FROM tunings u JOIN cells c ON c.id = u.cell_id JOIN choices h ON h.cell_id = c.id
      JOIN trials t ON t.cell_id = c.id AND t.against = h.variant
      LEFT JOIN comparisons m
        ON m.run_id = c.run_id AND m.purpose = 'single-runs' AND m.name_b = t.variant
      WHERE c.id = ? AND u.ending = 'budget' AND t.status IN ('faster', 'inconclusive')
        AND t.speedup > 1 AND json_extract(c.environment, '$.figure_from') IS NOT NULL
      ORDER BY t.speedup DESC LIMIT 1)sql",
                                 {cell});
}

std::string chosen_command(Database& database, int64_t cell) {
  return select_first<std::string>(database, R"sql(
      SELECT m.title FROM cells c JOIN choices h ON h.cell_id = c.id
      JOIN comparisons m
        ON m.run_id = c.run_id AND m.purpose = 'single-runs' AND m.name_b = h.variant
      WHERE c.id = ?)sql",
                                   {cell})
      .value_or("");
}

}  // namespace abba::results
