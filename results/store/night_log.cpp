#include "results/store/night_log.hpp"

#include <fmt/format.h>

#include "results/store/cell_log.hpp"
#include "results/store/night_findings.hpp"
#include "results/store/select.hpp"

namespace abba::results {
namespace {

// The night cell ?1, as `this`, with its twins `c` of earlier nights `n`.
constexpr const char* kEarlierCells = R"sql(
    night_cells this
    JOIN nights tonight ON tonight.run_id = this.run_id AND this.id = ?1
    JOIN runs tonights_run ON tonights_run.id = this.run_id
    JOIN nights n ON n.name = tonight.name AND n.run_id != this.run_id
    JOIN runs r ON r.id = n.run_id AND r.started <= tonights_run.started
    JOIN night_cells c ON c.run_id = n.run_id AND c.cell = this.cell
      AND (c.gpu IS this.gpu OR (c.gpu != this.gpu AND 'any' IN (c.gpu, this.gpu))))sql";

struct EarlierTune : PastTune {
  bool judged = false;

  ABBA_FIELDS(run, uid, commit, dirty, judged)
};

// The cell's complete tunes of earlier nights, oldest first. An undecided comparison is no verdict,
// even where it was allowed to pass.
std::vector<EarlierTune> earlier_tunes(Database& database, const NightCell& cell) {
  return select<EarlierTune>(database,
                             fmt::format(R"sql(
      SELECT t.id AS run, t.uid, e.git_commit AS "commit", e.dirty,
             iif(m.id IS NULL, c.state = 'complete',
                 coalesce(m.fault, '') IN ('', 'slower', 'changes-bits', 'wrong')
                 AND (m.verdict = 'slower' OR m.low >= 1 / (1 + m.threshold))) AS judged
      FROM {}
      JOIN runs t ON t.id = c.tune_run_id AND t.state = 'complete'
      JOIN cells e ON e.run_id = t.id
      LEFT JOIN night_comparisons k ON k.night_cell_id = c.id AND k.against = 'last-night'
      LEFT JOIN comparisons m ON m.id = k.comparison_id
      ORDER BY r.started, r.id)sql",
                                         kEarlierCells),
                             {cell.id});
}

std::optional<PastTune> with_plan(Database& database, const PastTune* found) {
  if (found == nullptr) return std::nullopt;
  PastTune tune = *found;
  tune.plan = tuned_plan(database, tune.run);
  return tune;
}

// Empty if the step is complete.
std::string failure_of(const std::vector<RunRow>& attempts, const std::string& why_unfinished) {
  if (attempts.empty()) return why_unfinished;
  const RunRow& last = attempts.front();
  if (last.state == RunState::kComplete) return "";
  return last.state == RunState::kFailed ? last.error : why_unfinished;
}

}  // namespace

std::string words_for(Against against) {
  return against == Against::kLastNight ? "last night" : "the reference";
}

Json NightStep::tag() const {
  return {{"night", night}, {"night_cell", position}, {"against", or_null(against)}};
}

std::vector<RunRow> NightStep::attempts(Database& database) const {
  return select<RunRow>(database, R"sql(
      SELECT id AS run, * FROM runs
      WHERE json_extract(settings, '$.night') = ? AND json_extract(settings, '$.night_cell') = ?
        AND json_extract(settings, '$.against') IS ?
      ORDER BY state = 'complete' DESC, started DESC, id DESC)sql",
                        {night, position, or_null(against)});
}

NightLog::NightLog(Database& database, int64_t run)
    : database_(database),
      run_(run),
      uid_(database.query("SELECT uid FROM runs WHERE id = ?", {run}).at(0)["uid"]) {}

void NightLog::put_head(const NightHead& head) {
  database_.put("nights", {{"run_id", run_},
                           {"name", head.name},
                           {"executor", or_null(head.executor)},
                           {"git_commit", head.commit},
                           {"reference", head.reference},
                           {"reference_commit", head.reference_commit}});
}

void NightLog::add_cell(int64_t position, const sdk::Cell& cell, const std::string& gpu) {
  database_.insert("night_cells", {{"run_id", run_},
                                   {"position", position},
                                   {"cell", cell},
                                   {"gpu", gpu},
                                   {"state", CellState::kPending}});
}

std::vector<NightCell> NightLog::unfinished_cells() {
  std::vector<NightCell> cells;
  for (const Json& row : database_.query(
           "SELECT * FROM night_cells WHERE run_id = ? AND state != 'complete' ORDER BY position",
           {run_})) {
    cells.push_back(
        {row["id"], row["position"], row["cell"].get<sdk::Cell>(), text_or_empty(row["gpu"])});
  }
  return cells;
}

int64_t NightLog::count_cells() {
  return select<int64_t>(database_, "SELECT count(*) FROM night_cells WHERE run_id = ?", {run_})
      .at(0);
}

void NightLog::give_cells_to(const std::vector<std::string>& gpus) {
  const std::vector<NightCell> cells = unfinished_cells();
  const auto is_open = [&](const NightCell& cell) {
    return cell.gpu == kAnyGpu && NightStep{uid(), cell.position}.attempts(database_).empty();
  };
  if (std::ssize(cells) != count_cells() || !std::ranges::all_of(cells, is_open)) return;
  database_.transaction([&] {
    for (const std::string& gpu : gpus) {
      for (const NightCell& cell : cells) {
        if (&gpu == &gpus.front()) {
          database_.update("night_cells", cell.id, {{"gpu", gpu}});
        } else {
          add_cell(count_cells() + 1, cell.cell, gpu);
        }
      }
    }
  });
}

void NightLog::split_cell(const NightCell& cell, const std::vector<std::string>& figures) {
  database_.transaction([&] {
    sdk::Cell part = cell.cell;
    for (const std::string& figure : figures) {
      part.extra["figure"] = figure;
      if (&figure == &figures.front()) {
        database_.update("night_cells", cell.id, {{"cell", part}});
      } else {
        add_cell(count_cells() + 1, part, cell.gpu);
      }
    }
  });
}

std::vector<std::string> NightLog::figures_of_last_night(const NightCell& cell) {
  return select<std::string>(database_, R"sql(
      SELECT DISTINCT json_extract(c.cell, '$.figure') AS figure FROM night_cells c, night_cells this
      WHERE this.id = ?1 AND c.state = 'complete' AND figure IS NOT NULL
        AND json_remove(c.cell, '$.figure') = json(this.cell) AND c.run_id = (
          SELECT n.run_id FROM nights tonight
          JOIN nights n ON n.name = tonight.name AND n.run_id != tonight.run_id
          JOIN runs r ON r.id = n.run_id
          WHERE tonight.run_id = ?2 AND EXISTS (
            SELECT 1 FROM night_cells done WHERE done.run_id = n.run_id AND done.state = 'complete')
          ORDER BY r.started DESC, r.id DESC LIMIT 1))sql",
                             {cell.id, run_});
}

std::optional<PastTune> NightLog::past_tune(const NightCell& cell, const std::string& commit) {
  const std::vector<EarlierTune> tunes = earlier_tunes(database_, cell);
  const PastTune* last = nullptr;
  for (const EarlierTune& tune : tunes) {
    if (commit.empty() || (tune.commit == commit && !tune.dirty)) last = &tune;
  }
  return with_plan(database_, last);
}

std::optional<PastTune> NightLog::last_judged_tune(const NightCell& cell) {
  const std::vector<EarlierTune> tunes = earlier_tunes(database_, cell);
  const PastTune* base = nullptr;
  for (const EarlierTune& tune : tunes) {
    if (tune.judged || base == nullptr || !base->can_be_rebuilt()) base = &tune;
  }
  return with_plan(database_, base);
}

sdk::Plan NightLog::last_baseline(const NightCell& cell) {
  const std::optional<PastTune> last = past_tune(cell);
  const std::optional<int64_t> tuned = last ? cell_of_run(database_, last->run) : std::nullopt;
  return tuned ? last_baseline_of(database_, *tuned) : sdk::Plan();
}

sdk::Plan NightLog::reference_plan(const NightCell& cell) {
  const Json found = database_.query(fmt::format(R"sql(
      SELECT p.variants FROM {}
      JOIN night_comparisons k ON k.night_cell_id = c.id AND k.against = 'reference'
      JOIN comparisons m ON m.id = k.comparison_id
      JOIN plans p ON p.id = m.plan_a
      WHERE (n.reference, n.reference_commit) IS (tonight.reference, tonight.reference_commit)
      ORDER BY r.started DESC, r.id DESC LIMIT 1)sql",
                                                 kEarlierCells),
                                     {cell.id});
  return found.empty() ? sdk::Plan() : found[0]["variants"].get<sdk::Plan>();
}

// Returns why the comparison was not made, if it should have been.
std::string NightLog::link_comparison(const NightCell& cell, const PlannedComparison& planned,
                                      const std::string& why_unfinished) {
  const auto attempts = NightStep{uid_, cell.position, planned.against}.attempts(database_);
  std::string failure = failure_of(attempts, why_unfinished);
  const bool made = !attempts.empty() && failure.empty();
  Json row = {{"missing", planned.missing.empty() ? failure : planned.missing}};
  if (made) {
    row = database_
              .query(R"sql(
        SELECT m.id AS comparison_id, a.git_commit AS from_commit, b.git_commit AS to_commit
        FROM comparisons m
        JOIN plans p ON p.id = m.plan_a JOIN cells a ON a.id = p.cell_id
        JOIN plans q ON q.id = m.plan_b JOIN cells b ON b.id = q.cell_id
        WHERE m.id = (SELECT comparison_id FROM worst_comparisons WHERE run_id = ?))sql",
                     {attempts[0].run})
              .at(0);
  } else if (!planned.missing.empty()) {
    failure = planned.fails ? planned.missing : "";
  }
  row.update({{"night_cell_id", cell.id}, {"against", planned.against}});
  database_.put("night_comparisons", row);
  return failure;
}

bool NightLog::conclude(const NightCell& cell, const std::vector<PlannedComparison>& comparisons,
                        const std::string& why_unfinished) {
  bool done = false;
  database_.transaction([&] {
    const auto tunes = NightStep{uid_, cell.position}.attempts(database_);
    const Json tune = tunes.empty() ? Json() : Json(tunes[0].run);
    std::string error = failure_of(tunes, why_unfinished);
    const bool tuned = done = error.empty();
    for (const PlannedComparison& planned : comparisons) {
      const std::string failure =
          link_comparison(cell, planned, tuned ? why_unfinished : "the cell was not tuned");
      if (failure.empty()) continue;
      if (planned.missing.empty()) done = false;
      if (error.empty()) error = fmt::format("against {}: {}", words_for(planned.against), failure);
    }
    const std::optional<PastTune> last = past_tune(cell);
    database_.update("night_cells", cell.id,
                     {{"state", error.empty() ? CellState::kComplete : CellState::kFailed},
                      {"error", error},
                      {"tune_run_id", tune},
                      {"last_tune_run_id", last ? Json(last->run) : Json()}});
    database_.query(
        "UPDATE nights SET git_commit = (SELECT git_commit FROM cells WHERE run_id = ?) "
        "WHERE run_id = ? AND git_commit IS NULL",
        {tune, run_});
    derive_findings(database_, cell.id);
  });
  return done;
}

void NightLog::put_bisected(const std::vector<BisectedFinding>& findings) {
  database_.transaction([&] {
    database_.query(
        "DELETE FROM findings WHERE kind = 'bisected' "
        "AND night_cell_id IN (SELECT id FROM night_cells WHERE run_id = ?)",
        {run_});
    for (const BisectedFinding& finding : findings) {
      const std::vector<int64_t> cell =
          select<int64_t>(database_, "SELECT id FROM night_cells WHERE run_id = ? AND position = ?",
                          {run_, finding.position});
      database_.insert("findings", {{"night_cell_id", cell.at(0)},
                                    {"kind", FindingKind::kBisected},
                                    {"against", finding.against},
                                    {"from_commit", finding.from_commit},
                                    {"to_commit", finding.to_commit},
                                    {"comparison_id", or_null(finding.comparison)},
                                    {"fails", false},
                                    {"message", finding.message}});
    }
  });
}

void NightLog::give_up(const std::string& why) {
  database_.query(
      "UPDATE night_cells SET state = 'failed', error = ? WHERE run_id = ? AND state != 'complete'",
      {why, run_});
}

NightHead night_head(Database& database, int64_t run) {
  return select_first<NightHead>(
             database, R"(SELECT git_commit AS "commit", * FROM nights WHERE run_id = ?)", {run})
      .value_or(NightHead());
}

// A uid may name a folder, so those that no abba made are left out.
std::vector<std::string> uids_of_complete_nights(Database& database) {
  return select<std::string>(database,
                             "SELECT uid FROM runs WHERE kind = 'nightly' AND state = 'complete' "
                             "AND uid NOT GLOB '*[^0-9a-f]*'");
}

std::optional<int64_t> unfinished_night(Database& database, const std::string& name) {
  const Json found = database.query(
      "SELECT r.id, r.state FROM nights n JOIN runs r ON r.id = n.run_id WHERE n.name = ? "
      "ORDER BY r.started DESC, r.id DESC LIMIT 1",
      {name});
  if (found.empty() || found[0]["state"] == Json(RunState::kComplete)) return std::nullopt;
  return found[0]["id"].get<int64_t>();
}

sdk::Plan tuned_plan(Database& database, int64_t run) {
  sdk::Plan plan;
  for (const Json& row : database.query(
           "SELECT h.* FROM cells c JOIN choices h ON h.cell_id = c.id WHERE c.run_id = ?",
           {run})) {
    plan[row["site"]] = row["variant"];
  }
  return plan;
}

}  // namespace abba::results
