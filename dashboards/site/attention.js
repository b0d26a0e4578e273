// What needs attention: each item is {kind, cell or cells, text, commits, run, started}.
'use strict';

const URGENCY = ['regression', 'wrong', 'changed-bits', 'bisected', 'failed', 'interrupted', 'undecided', 'changed-choice'];
const GATE_KINDS = new Map([['slower', 'regression'], ['changes-bits', 'changed-bits'], ['inconclusive', 'undecided']]);
const CELLS_NAMED = 6;
const DAY_MS = 24 * 3600 * 1000;

const byUrgency = (items) => items.sort((a, b) => URGENCY.indexOf(a.kind) - URGENCY.indexOf(b.kind));
const hasStopped = (run) => ['failed', 'interrupted'].includes(run.state);

function nightItems({ run, cells }) {
  const items = cells.filter(({ cell }) => passes(cell)).flatMap(({ cell, state, error, findings, tune_run_id }) => {
    const found = findings.map((finding) => ({
      kind: finding.kind, cell, text: finding.message, run: finding.run_id ?? tune_run_id,
      commits: commitRange(finding.from_commit, finding.to_commit),
    }));
    if (state === 'failed') found.push({ kind: 'failed', cell, text: error, run: tune_run_id ?? run.id });
    return found;
  });
  const pending = cells.filter(({ state, cell }) => state === 'pending' && passes(cell)).length;
  if (hasStopped(run) && (pending || (!cells.some(({ state }) => state === 'failed') && runPasses(run)))) {
    const text = `The night stopped with ${count(pending, 'cell')} left. ${run.error ?? ''}`;
    items.push({ kind: run.state, text, run: run.id });
  }
  return items.map((item) => ({ ...item, started: run.started }));
}

// Without a nightly nothing is paired, so a loss counts only once it has lasted for a second tune.
function tuneItems(tune) {
  const item = (kind, text, { run, previous } = tune) => ({
    kind, text, cell: tune.cell, run: run.id, started: run.started,
    commits: commitRange(previous.run.git_commit, run.git_commit),
  });
  const shifted = [tune.previous?.previous, tune.previous].find((earlier) => earlier?.shift < 1);
  return nodes([
    shifted && item('undecided', `The stored speed shifted by ${change(shifted.shift)}, unpaired; ` +
      `${suspectsOf(shifted)}. abba compare can confirm it.`, shifted),
    changesAt(tune).filter(({ source }) => source === 'output').map(({ what, text }) => item(what, text)),
  ]);
}

function runItems(run) {
  const item = (kind, text, rows = run.cells.length === 1 ? [{ cell: run.cells[0] }] : []) => ({
    kind, text, cells: rows.map(({ cell }) => cell), run: run.id, started: run.started,
  });
  const shown = (rows) => rows.filter(({ cell }) => passes(cell));
  const gates = groupBy(shown(run.gates).filter(({ fault }) => fault), ({ fault }) => fault);
  return nodes([
    [...gates].map(([fault, rows]) => item(GATE_KINDS.get(fault) ?? fault,
      `${rows[0].name_b} against ${rows[0].name_a}: ${rows[0].message}` +
      (fault === 'slower' && run.verdict === 'slower' ? ` (${rows.length > 1 ? 'at worst ' : ''}${times(run.speedup)})` : ''), rows)),
    [...groupBy(shown(run.skipped), ({ why }) => why)].map(([why, rows]) => item('failed', `Not measured: ${why}`, rows)),
    run.outcome && run.outcome.kind !== 'no-change' && item('bisected', run.outcome.text),
    run.failed_checks > 0 && item('wrong', `${count(run.failed_checks, 'check')} of abba verify failed`),
    hasStopped(run) && item(run.state, `This ${run.kind} did not finish. ${run.error ?? ''}`),
  ]);
}

// The newest night of each nightly file. A night that is still going does not hide the one before.
function newestNights() {
  return [...groupBy(lab.nights, (night) => night.name).values()].flatMap((nights) =>
    nights.slice(Math.max(0, nights.findLastIndex(({ run }) => run.state !== 'running'))));
}

// The newest nights, each cell's newest tune if it was no night's, and other runs of the last day
// that has any.
function attentionItems() {
  const runs = [...lab.runs.values()];
  const since = Date.parse(runs.at(-1)?.started) - DAY_MS;
  const isRedone = (run) => run.kind === 'tune' && run.cells[0]?.tunes.at(-1)?.run.started > run.started;
  const recent = runs.filter((run) => !run.night && !run.nightly && !run.bisection && Date.parse(run.started) >= since);
  return byUrgency([
    ...newestNights().flatMap(nightItems),
    ...tunedCells().map((cell) => cell.tunes.at(-1)).filter((tune) => !tune.nightCell).flatMap(tuneItems),
    ...recent.filter((run) => runPasses(run) && !isRedone(run)).reverse().flatMap(runItems),
  ]);
}

function cellList(cells) {
  const lines = cells.map((cell) => h('div', cellLabel(cell)));
  const rest = lines.splice(CELLS_NAMED);
  return [lines, rest.length > 0 && h('details', h('summary', count(rest.length, 'more cell')), rest)];
}

function attentionTable(items) {
  return table([
    ['What', (item) => badge(item.kind)],
    ['Cell', (item) => cellList(nodes([item.cell, item.cells])), 'cell'],
    ['Detail', (item) => log(item.text), 'prose'],
    ['Commits', (item) => item.commits],
    ['Evidence', (item) => [runLink(item.run), ' ', muted(day(item.started))], 'tight'],
  ], items, 12);
}
