#include "results/store/schema.hpp"

#include <array>

namespace abba::results {
namespace {

// docs/schema.md has the views and the units. A column named `x_id` refers to table `xs`, and one
// that the protocol also has means what it does there. Every row belongs to one run, through the
// first of its references that cannot be NULL; `abba merge` relies on that. Database::query decodes
// BOOLEAN and JSON columns.
//
// runs: a row for each command that recorded something. `uid` is unique across databases. `started`
//   and `finished` order the runs, so neither is ever before a stamp that the database already has,
//   even if that one is in the future; every command warns of such a run. `kind` is the command,
//   and `settings` its options. `state` is `running`, `complete`, `interrupted` or `failed` (see
//   `error`); a killed run stays `running` here, and `abba runs` shows it as interrupted. `seconds`
//   adds up every attempt, a killed one to its last replicate, and `worker_seconds` is the part
//   spent in workers.
// cells: a row for each cell on one worker; two for a comparison of workers. `model` is the
//   workload's name, `extra` the cell's other keys, and `environment` all that the worker reported.
// sites, variants: a row for each site and variant that the worker described. `position` is the
//   worker's order.
// plans: a row for each plan that was prepared. `variants` is `{site: variant}`.
// verifications: a row for each check of a plan's output. `stable`: a second check gave the same
//   bits. `idle_sites` were fused away. `fault` is a status, and `message` its cause.
// comparisons: a row for each A/B/B/A of `plan_b` against `plan_a`. `purpose` is `trial`, `bundle`,
//   `confirmation`, `named-plan`, `question`, `class-winner`, `compare` or `calibration`. It is
//   `single-runs` for the unpaired runs of one setting of a command: each is a replicate with one
//   sample and no `log_speedup`, and `title` is the command line. `seconds_a` and `seconds_b` are
//   median runs. `measuring_seconds` covers preparing and running, without process starts. `fault`
//   and `message` say why it stopped, or why a compare did not pass.
// faults: a row for each request that failed in a comparison. `arm` is `a` or `b`. `excused`: arm A
//   was sound alone, so B took the blame.
// site_changes: a row for each site that differs between the sides of a compare. `changed` lists
//   its changes. `seconds_a` and `seconds_b` are its kernels' time in a step. Registers and
//   occupancies are lists, with a value for each kernel.
// comparison_notes: a row for each note on a cell of a compare, or on a tune's confirmation. `kind`
//   is `setup`, `stale-table`, `fallback`, `mismatch`, `turns`, `not-run`, `few-runs`, `undecided`,
//   or one of the awkward causes.
// skipped_cells: a row for each cell of a matrix that could not be measured. `cell` as it was asked
//   for, and `why`.
// replicates: a row for each fresh pair of instances. `log_speedup` is NULL if it was cut short,
//   too spoiled to count, or not warmed up enough. `tokens_b` and `bytes_b` are for one run of B.
// samples: a row for each timed run, warm-ups apart. `arm` is `a` or `b`. `spoiled` is set on all
//   four runs of a block. `metrics` is `{name: value}`.
// metrics: a row for each metric's name in a run. `unit`, `direction`.
// kernels: a row for each profiled kernel of a variant. `plan_id` is the plan that it ran in.
//   `variant` is NULL outside any site. A chain joins its sites, and their variants, with `+`. A
//   tune keeps no `spans`. A row without `kernel_sites` was replaced by the profile of the tuned
//   plan.
// kernel_sites: a row for each site that a kernel stands for. `share` is its part of the kernel's
//   time, equal among a chain's sites.
// profiles: a row for each plan that was profiled whole, by `abba profile` or at the end of a tune.
//   the median run without the profiler. `tuned_cell_id` is the cell of the tune that gives its
//   end-to-end ranks.
// isolations: a row for each variant timed alone. `seconds` for a step's calls, or `error`.
// trials: a row for each variant that a tune started from or tried. `status`, `reason`. The speedup
//   and `bit_exact` are against the variant in `against`, and NULL for a winner in a bundle, whose
//   `comparison_id` is the bundle's. `bits` is the whole run's hash.
// class_winners: a row for each numerics class other than the chosen one's. its fastest `variant`,
//   and what that would gain over `against`.
// tunings: a row for each finished tune. the confirmed speedup over `baseline`. `ending` is
//   `converged`, `budget`, `max-variants`, `max-passes` or `fault`; `untried` counts variants that
//   got no look. `restored` says why the search's plan was given up.
// choices: a row for each site of a tuned plan. `pinned`, `idle`. `tuned`: the tune was free to
//   change it, so later tunes start from it.
// nights: a row for each run of `abba nightly`. `name` is its file's, and `executor` is `local` or
//   `slurm`. `git_commit` is tonight's. `reference` is the pinned ref or worker command. The run is
//   `failed` if any cell is.
// night_cells: a row for each cell of a night, on one kind of `gpu`. `cell` is the cell as it was
//   asked for. `state` is `pending`, `complete` or `failed` (see `error`). `tune_run_id` is its
//   tune, and `last_tune_run_id` that of the last night that tuned it. Both refer to `runs`.
// night_comparisons: a row for each cell of a night, `against` `last-night` or `reference`. arm A
//   is that side, at `from_commit`, and arm B is tonight's tuned plan, at `to_commit`. Without a
//   `comparison_id`, `missing` says why.
// findings: a row for each thing that a night reports. `kind` says what arose in
//   `from_commit..to_commit`. `was` and `now` are hashes (NULL if only a longer decode differs), or
//   the variants of `site`. `fails`: it gave exit status 1.
// calibrations: a row for each finished calibration. `run_noise` and `replicate_noise` are relative
//   deviations. `resolutions` lists `change`, `replicates` and `seconds`.
// imports: a row for each imported file. `format`, and `checksum` of its content. `interrupted`: it
//   breaks off. `parameters` lists a search's, in their order.
// unpaired_figures: a row for each benchmark or configuration of an imported file. `seconds` is the
//   other program's own summary of `samples`. `metrics` is `{name: value}`, and `measured` its
//   timestamp.
// checks: a row for each result of `abba verify`.
// benchmarks: a row for each row of `abba bench`. `seconds` is for one iteration; `counters` is
//   `{name: value}`; `aggregate` is `mean`, `median` and so on. A tune or a profile keeps its
//   arithmetic here: the `flop_rate` of the rows `peak` and `run`, and each site's operations in
//   `sites`.
//
// A bisection is a run of the kind `bisect`, whose `settings` have `good_commit`, `bad_commit` and
// `commits`. Its steps are runs of the kind `compare`, with its `uid` as `bisection` in their
// `settings`, beside the `step`; one that was `skipped` is a failed run. What it concludes is in
// `comparison_notes`: `as-good`, `as-bad`, `culprit` or `suspects` on a step, and its outcome on
// the comparison of its ends.
constexpr const char* kFormat1 = R"sql(
CREATE TABLE runs (
  id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, state TEXT NOT NULL,
  started TEXT NOT NULL, finished TEXT, host TEXT, abba_version TEXT, settings JSON, error TEXT,
  seconds REAL, worker_seconds REAL);

CREATE TABLE cells (
  id INTEGER PRIMARY KEY, run_id INTEGER NOT NULL REFERENCES runs, worker TEXT,
  model TEXT, seeded BOOLEAN, phase TEXT, batch INTEGER, context INTEGER, sampling TEXT,
  extra JSON, device TEXT, driver TEXT, compiler TEXT, git_commit TEXT, dirty BOOLEAN,
  environment JSON, bandwidth REAL);
CREATE INDEX cells_by_run ON cells (run_id);
CREATE INDEX cells_by_model ON cells (model, device, batch, context);

CREATE TABLE sites (
  cell_id INTEGER NOT NULL REFERENCES cells, site TEXT NOT NULL, position INTEGER NOT NULL,
  operation TEXT, shape TEXT, types TEXT, default_variant TEXT NOT NULL,
  PRIMARY KEY (cell_id, site)) WITHOUT ROWID;

CREATE TABLE variants (
  cell_id INTEGER NOT NULL REFERENCES cells, site TEXT NOT NULL, variant TEXT NOT NULL,
  position INTEGER NOT NULL, numerics TEXT, fingerprint TEXT, parameters JSON,
  PRIMARY KEY (cell_id, site, variant)) WITHOUT ROWID;

CREATE TABLE plans (
  id INTEGER PRIMARY KEY, cell_id INTEGER NOT NULL REFERENCES cells, variants JSON NOT NULL);
CREATE INDEX plans_by_cell ON plans (cell_id);

CREATE TABLE verifications (
  id INTEGER PRIMARY KEY, plan_id INTEGER NOT NULL REFERENCES plans, idle_sites JSON,
  bits TEXT, token_hash TEXT, finite BOOLEAN, tolerance_used REAL, stable BOOLEAN,
  fault TEXT, message TEXT);
CREATE INDEX verifications_by_plan ON verifications (plan_id);

CREATE TABLE comparisons (
  id INTEGER PRIMARY KEY, run_id INTEGER NOT NULL REFERENCES runs, purpose TEXT NOT NULL,
  title TEXT, site TEXT, name_a TEXT, name_b TEXT,
  plan_a INTEGER NOT NULL REFERENCES plans, plan_b INTEGER NOT NULL REFERENCES plans,
  threshold REAL, replicates INTEGER NOT NULL DEFAULT 0, verdict TEXT,
  speedup REAL, low REAL, high REAL, seconds_a REAL, seconds_b REAL, measuring_seconds REAL,
  bit_exact BOOLEAN, same_tokens BOOLEAN, fault TEXT, message TEXT);
CREATE INDEX comparisons_by_run ON comparisons (run_id, purpose);

CREATE TABLE faults (
  id INTEGER PRIMARY KEY, comparison_id INTEGER NOT NULL REFERENCES comparisons,
  arm TEXT NOT NULL, fault TEXT NOT NULL, message TEXT, excused BOOLEAN NOT NULL);

CREATE TABLE site_changes (
  id INTEGER PRIMARY KEY, comparison_id INTEGER NOT NULL REFERENCES comparisons,
  site TEXT NOT NULL, changed JSON NOT NULL, variant_a TEXT, variant_b TEXT,
  seconds_a REAL, seconds_b REAL, speedup REAL, low REAL, high REAL,
  registers_a JSON, registers_b JSON, theoretical_occupancy_a JSON, theoretical_occupancy_b JSON,
  achieved_occupancy_a JSON, achieved_occupancy_b JSON);
CREATE INDEX site_changes_by_comparison ON site_changes (comparison_id);

CREATE TABLE comparison_notes (
  id INTEGER PRIMARY KEY, comparison_id INTEGER NOT NULL REFERENCES comparisons,
  kind TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX comparison_notes_by_comparison ON comparison_notes (comparison_id);

CREATE TABLE skipped_cells (
  id INTEGER PRIMARY KEY, run_id INTEGER NOT NULL REFERENCES runs, cell JSON NOT NULL, why TEXT);
CREATE INDEX skipped_cells_by_run ON skipped_cells (run_id);

CREATE TABLE replicates (
  id INTEGER PRIMARY KEY, comparison_id INTEGER NOT NULL REFERENCES comparisons,
  started TEXT NOT NULL, log_speedup REAL, seconds_a REAL, seconds_b REAL,
  tokens_b INTEGER, bytes_b INTEGER, measuring_seconds REAL);
CREATE INDEX replicates_by_comparison ON replicates (comparison_id);

CREATE TABLE samples (
  replicate_id INTEGER NOT NULL REFERENCES replicates, block INTEGER NOT NULL,
  position INTEGER NOT NULL, arm TEXT NOT NULL, seconds REAL NOT NULL, spoiled TEXT, metrics JSON,
  PRIMARY KEY (replicate_id, block, position)) WITHOUT ROWID;

CREATE TABLE metrics (
  run_id INTEGER NOT NULL REFERENCES runs, name TEXT NOT NULL, unit TEXT, direction TEXT,
  PRIMARY KEY (run_id, name)) WITHOUT ROWID;

CREATE TABLE kernels (
  id INTEGER PRIMARY KEY, cell_id INTEGER NOT NULL REFERENCES cells,
  plan_id INTEGER REFERENCES plans, site TEXT, variant TEXT, name TEXT, launches INTEGER,
  seconds REAL, grid JSON, block JSON, registers INTEGER, shared_bytes INTEGER,
  theoretical_occupancy REAL, limiter TEXT, achieved_occupancy REAL, dram_throughput REAL,
  sm_throughput REAL, missing TEXT, bytes INTEGER, gap_seconds REAL, spans JSON);
CREATE INDEX kernels_by_variant ON kernels (cell_id, site, variant);

CREATE TABLE kernel_sites (
  kernel_id INTEGER NOT NULL REFERENCES kernels, cell_id INTEGER NOT NULL REFERENCES cells,
  site TEXT, variant TEXT, share REAL NOT NULL);
CREATE INDEX kernel_sites_by_variant ON kernel_sites (cell_id, site, variant);

CREATE TABLE profiles (
  cell_id INTEGER PRIMARY KEY REFERENCES cells, plan_id INTEGER NOT NULL REFERENCES plans,
  tuned_cell_id INTEGER REFERENCES cells, seconds REAL, tokens INTEGER, bytes INTEGER,
  spoiled TEXT);

CREATE TABLE isolations (
  cell_id INTEGER NOT NULL REFERENCES cells, site TEXT NOT NULL, variant TEXT NOT NULL,
  seconds REAL, error TEXT, PRIMARY KEY (cell_id, site, variant)) WITHOUT ROWID;

CREATE TABLE trials (
  cell_id INTEGER NOT NULL REFERENCES cells, site TEXT NOT NULL, variant TEXT NOT NULL,
  status TEXT NOT NULL, reason TEXT, against TEXT, comparison_id INTEGER REFERENCES comparisons,
  speedup REAL, low REAL, high REAL, bits TEXT, bit_exact BOOLEAN,
  PRIMARY KEY (cell_id, site, variant)) WITHOUT ROWID;

CREATE TABLE class_winners (
  cell_id INTEGER NOT NULL REFERENCES cells, site TEXT NOT NULL, numerics TEXT NOT NULL,
  variant TEXT NOT NULL, against TEXT, comparison_id INTEGER REFERENCES comparisons,
  speedup REAL, low REAL, high REAL, PRIMARY KEY (cell_id, site, numerics)) WITHOUT ROWID;

CREATE TABLE tunings (
  cell_id INTEGER PRIMARY KEY REFERENCES cells, bits_policy TEXT NOT NULL, baseline TEXT NOT NULL,
  comparison_id INTEGER REFERENCES comparisons, speedup REAL, low REAL, high REAL,
  bits TEXT, bit_exact BOOLEAN, tokens_per_second REAL, roofline_fraction REAL,
  ending TEXT NOT NULL, untried INTEGER NOT NULL, restored TEXT);

CREATE TABLE choices (
  cell_id INTEGER NOT NULL REFERENCES cells, site TEXT NOT NULL, variant TEXT NOT NULL,
  pinned BOOLEAN NOT NULL, idle BOOLEAN NOT NULL, tuned BOOLEAN NOT NULL,
  PRIMARY KEY (cell_id, site)) WITHOUT ROWID;

CREATE TABLE calibrations (
  cell_id INTEGER PRIMARY KEY REFERENCES cells, run_noise REAL, replicate_noise REAL,
  replicate_seconds REAL, resolutions JSON);

CREATE TABLE checks (
  id INTEGER PRIMARY KEY, cell_id INTEGER NOT NULL REFERENCES cells, operation TEXT, variant TEXT,
  passed BOOLEAN NOT NULL, tolerance_used REAL, cases INTEGER, failure TEXT);
CREATE INDEX checks_by_cell ON checks (cell_id);

CREATE TABLE benchmarks (
  id INTEGER PRIMARY KEY, cell_id INTEGER NOT NULL REFERENCES cells, name TEXT NOT NULL,
  aggregate TEXT, iterations INTEGER, seconds REAL, cpu_seconds REAL, counters JSON, label TEXT,
  error TEXT);
CREATE INDEX benchmarks_by_cell ON benchmarks (cell_id);

CREATE TABLE nights (
  run_id INTEGER PRIMARY KEY REFERENCES runs, name TEXT NOT NULL, executor TEXT NOT NULL,
  git_commit TEXT, reference TEXT, reference_commit TEXT);

CREATE TABLE night_cells (
  id INTEGER PRIMARY KEY, run_id INTEGER NOT NULL REFERENCES runs, position INTEGER NOT NULL,
  cell JSON NOT NULL, gpu TEXT, state TEXT NOT NULL, error TEXT,
  tune_run_id INTEGER REFERENCES runs, last_tune_run_id INTEGER REFERENCES runs);
CREATE INDEX night_cells_by_run ON night_cells (run_id);

CREATE TABLE night_comparisons (
  night_cell_id INTEGER NOT NULL REFERENCES night_cells, against TEXT NOT NULL,
  comparison_id INTEGER REFERENCES comparisons, from_commit TEXT, to_commit TEXT, missing TEXT,
  PRIMARY KEY (night_cell_id, against)) WITHOUT ROWID;

CREATE TABLE findings (
  night_cell_id INTEGER NOT NULL REFERENCES night_cells, kind TEXT NOT NULL, against TEXT NOT NULL,
  from_commit TEXT, to_commit TEXT, comparison_id INTEGER REFERENCES comparisons,
  site TEXT, was TEXT, now TEXT, fails BOOLEAN NOT NULL, message TEXT NOT NULL);
CREATE INDEX findings_by_cell ON findings (night_cell_id);

CREATE TABLE imports (
  cell_id INTEGER PRIMARY KEY REFERENCES cells, file TEXT NOT NULL, format TEXT NOT NULL,
  checksum TEXT NOT NULL, interrupted BOOLEAN NOT NULL, parameters JSON NOT NULL);

CREATE TABLE unpaired_figures (
  id INTEGER PRIMARY KEY, cell_id INTEGER NOT NULL REFERENCES cells, name TEXT, parameters JSON,
  seconds REAL, samples JSON NOT NULL, metrics JSON NOT NULL, failure TEXT, measured TEXT);
CREATE INDEX unpaired_figures_by_cell ON unpaired_figures (cell_id);

CREATE VIEW worst_comparisons AS
SELECT r.id AS run_id, m.id AS comparison_id, p.cell_id,
  iif(coalesce(m.fault, '') NOT IN ('wrong', 'slower', 'changes-bits')
      AND (m.fault IS NOT NULL OR r.id IN (SELECT run_id FROM skipped_cells)),
      'inconclusive', m.verdict) AS verdict,
  (SELECT id FROM comparisons WHERE run_id = r.id AND purpose = 'compare'
   ORDER BY bit_exact IS NOT FALSE, bit_exact IS NOT NULL LIMIT 1) AS least_exact_id
FROM runs r
LEFT JOIN comparisons m ON m.id = (
  SELECT id FROM comparisons WHERE run_id = r.id AND purpose = 'compare'
  ORDER BY CASE fault WHEN 'wrong' THEN 1 WHEN 'slower' THEN 2 WHEN 'changes-bits' THEN 3
                      WHEN 'inconclusive' THEN 5 ELSE iif(fault IS NULL, 6, 4) END, speedup, id)
LEFT JOIN plans p ON p.id = m.plan_a
WHERE r.kind = 'compare';

CREATE VIEW run_summaries AS
SELECT r.id, r.uid, r.kind, r.state, r.started, r.host, r.seconds, c.model, c.seeded, c.phase,
       c.batch, c.context, c.sampling, c.device, c.driver, c.git_commit, c.dirty, w.verdict,
       coalesce(t.speedup, m.speedup) AS speedup, coalesce(t.low, m.low) AS low,
       coalesce(t.high, m.high) AS high, e.bit_exact, t.tokens_per_second, t.roofline_fraction
FROM runs r
LEFT JOIN worst_comparisons w ON w.run_id = r.id
LEFT JOIN cells c ON c.id = coalesce(w.cell_id, (SELECT min(id) FROM cells WHERE run_id = r.id))
LEFT JOIN tunings t ON t.cell_id = c.id
LEFT JOIN comparisons m ON m.id = coalesce(t.comparison_id, w.comparison_id)
LEFT JOIN comparisons e ON e.id = coalesce(t.comparison_id, w.least_exact_id);

CREATE VIEW variant_kernels AS
SELECT s.cell_id, s.site, s.variant, s.kernel_id, k.launches, k.seconds * s.share AS seconds,
       k.achieved_occupancy, k.theoretical_occupancy
FROM kernel_sites s JOIN kernels k ON k.id = s.kernel_id;

CREATE VIEW variant_profiles AS
SELECT v.cell_id, v.site, v.variant,
  (SELECT sum(launches * seconds) FROM variant_kernels k
   WHERE (k.cell_id, k.site, k.variant) = (v.cell_id, v.site, v.variant)) AS step_seconds,
  (SELECT sum(achieved_occupancy * coalesce(launches * seconds, 1))
          / sum(coalesce(launches * seconds, 1)) FROM variant_kernels k
   WHERE (k.cell_id, k.site, k.variant) = (v.cell_id, v.site, v.variant)
     AND achieved_occupancy IS NOT NULL) AS achieved_occupancy,
  (SELECT sum(theoretical_occupancy * coalesce(launches * seconds, 1))
          / sum(coalesce(launches * seconds, 1)) FROM variant_kernels k
   WHERE (k.cell_id, k.site, k.variant) = (v.cell_id, v.site, v.variant)
     AND theoretical_occupancy IS NOT NULL) AS theoretical_occupancy
FROM variants v;

CREATE VIEW trial_results AS
SELECT c.run_id, t.cell_id, t.site, t.variant, t.status, t.reason, t.against, t.comparison_id,
       t.speedup, t.low, t.high, t.bits, t.bit_exact, v.numerics, v.fingerprint,
       p.achieved_occupancy, p.theoretical_occupancy, p.step_seconds
FROM trials t
JOIN cells c ON c.id = t.cell_id
JOIN variants v USING (cell_id, site, variant)
JOIN variant_profiles p USING (cell_id, site, variant);

CREATE VIEW question_results AS
SELECT q.run_id, q.id AS comparison_id, q.title, q.site, q.name_a AS a, q.name_b AS b, q.verdict,
       q.speedup, q.low, q.high, q.bit_exact, q.message,
       a.achieved_occupancy AS achieved_occupancy_a, b.achieved_occupancy AS achieved_occupancy_b
FROM comparisons q
JOIN plans p ON p.id = q.plan_a
JOIN variant_profiles a ON (a.cell_id, a.site, a.variant) = (p.cell_id, q.site, q.name_a)
JOIN variant_profiles b ON (b.cell_id, b.site, b.variant) = (p.cell_id, q.site, q.name_b)
WHERE q.purpose = 'question';

CREATE VIEW chosen_variants AS
SELECT c.run_id, h.cell_id, c.device, c.driver, c.model, c.phase, c.batch, c.context, c.sampling,
       h.site, s.operation, s.shape, s.types, h.variant, v.numerics, v.fingerprint,
       h.pinned, h.idle, h.tuned
FROM choices h
JOIN cells c ON c.id = h.cell_id
JOIN sites s USING (cell_id, site)
JOIN variants v USING (cell_id, site, variant);

CREATE VIEW raw_samples AS
SELECT c.run_id, c.id AS comparison_id, c.purpose, c.site, s.replicate_id, r.started, s.block,
       s.position, s.arm, iif(s.arm = 'a', c.name_a, c.name_b) AS name, s.seconds, s.spoiled,
       s.metrics
FROM comparisons c
JOIN replicates r ON r.comparison_id = c.id
JOIN samples s ON s.replicate_id = r.id;
)sql";

}  // namespace

std::span<const char* const> migrations() {
  static constexpr std::array kMigrations{kFormat1};
  return kMigrations;
}

}  // namespace abba::results
