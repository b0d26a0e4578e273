#include "results/store/rows/bisection.hpp"

#include <algorithm>

#include "results/store/select.hpp"

namespace abba::results {

Json StepTag::settings() const {
  Json step;
  for_each_field(*this, [&](const char* name, const auto& field) { step[name] = field; });
  return {{"bisection", bisection}, {"step", step}};
}

// A comparison that fails is followed by a run that has no cell, and says that it is skipped.
std::vector<BisectionStep> bisection_steps(Database& database, const std::string& uid) {
  std::vector<BisectionStep> steps;
  database.for_each_row(R"sql(
      SELECT r.id AS run, r.state, r.error, r.settings, m.id AS comparison, m.verdict, m.fault,
             m.speedup, m.low, m.high, m.replicates, m.bit_exact, n.kind AS conclusion,
             n.text AS message
      FROM runs r JOIN worst_comparisons w ON w.run_id = r.id
      LEFT JOIN comparisons m ON m.id = w.comparison_id
      LEFT JOIN comparison_notes n ON n.id = (
        SELECT max(id) FROM comparison_notes WHERE comparison_id = m.id
        AND kind IN ('as-good', 'as-bad', 'culprit', 'suspects'))
      WHERE json_extract(r.settings, '$.bisection') = ?
        AND (r.state = 'complete' OR json_extract(r.settings, '$.skipped'))
      ORDER BY r.started, r.id)sql",
                        {uid}, [&](const Json& row) {
                          read_row(row, steps.emplace_back());
                          read_row(row.at("settings").at("step"), steps.back());
                        });
  return steps;
}

BisectionReport read_bisection_report(Database& database, const RunRow& run) {
  BisectionReport report{.steps = bisection_steps(database, run.uid)};
  read_column(run.settings, "good_commit", report.good);
  read_column(run.settings, "bad_commit", report.bad);
  read_column(run.settings, "commits", report.commits);
  std::map<int64_t, std::string> culprits;
  for (const BisectionStep& step : report.steps) {
    if (step.conclusion == NoteKind::kCulprit) culprits[step.position_b] = step.commit_b;
    if (step.role != StepRole::kEnds) continue;
    for (const Note& note : select<Note>(database, R"sql(
        SELECT kind, text FROM comparison_notes WHERE comparison_id = ?
        AND kind IN ('found', 'spread', 'no-change', 'not-found'))sql",
                                         {or_null(step.comparison)})) {
      report.outcome = note.kind;
      report.message = note.text;
    }
  }
  for (const auto& [position, commit] : culprits) report.culprits.push_back(commit);
  return report;
}

void put_conclusion(Database& database, int64_t comparison, const Note& note) {
  const auto earlier = select_first<int64_t>(
      database, "SELECT id FROM comparison_notes WHERE comparison_id = ? AND kind = ?",
      {comparison, note.kind});
  const Json row = {{"comparison_id", comparison}, {"kind", note.kind}, {"text", note.text}};
  if (earlier) return database.update("comparison_notes", *earlier, row);
  database.insert("comparison_notes", row);
}

std::vector<double> log_speedups_of(Database& database, int64_t comparison) {
  return select<double>(
      database,
      "SELECT log_speedup FROM replicates WHERE comparison_id = ? AND log_speedup IS NOT NULL",
      {comparison});
}

std::optional<RunRow> bisection_for_night(Database& database, const std::string& night,
                                          const std::string& regression) {
  return select_first<RunRow>(database, R"sql(
      SELECT id AS run, * FROM runs WHERE kind = 'bisect'
        AND json_extract(settings, '$.for_night') = ? AND json_extract(settings, '$.regression') = ?
      ORDER BY started DESC, id DESC)sql",
                              {night, regression});
}

std::vector<RunRow> unfinished_bisections(Database& database) {
  std::vector<RunRow> runs = select<RunRow>(database, R"sql(
      SELECT id AS run, * FROM runs
      WHERE kind = 'bisect' AND state != 'complete' AND json_extract(settings, '$.for_night') IS NULL
      ORDER BY id DESC)sql");
  std::erase_if(runs, [](const RunRow& run) {
    return run.host == base::host_name() &&
           true_state(run.state, run.host, run.uid) == RunState::kRunning;
  });
  return runs;
}

}  // namespace abba::results
