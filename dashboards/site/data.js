// Loads the files that dashboards/data_script.hpp writes, and joins the summary's tables.
'use strict';

const DATA_FOLDER = new URL('data/', document.currentScript.src);

function rows(columns, values) {
  const names = columns.split(',');
  return values.map((row) => {
    const object = {};
    for (let i = 0; i < names.length; ++i) object[names[i]] = row[i];
    return object;
  });
}

function receive(data) {
  document.currentScript.received = data;
}

function load(name) {
  return new Promise((resolve, reject) => {
    const script = h('script', { src: new URL(`${name}.js`, DATA_FOLDER) });
    script.onload = script.onerror = () => {
      script.remove();
      if (script.received) resolve(script.received);
      else reject(new Error('Its data is missing. If the report was refreshed, reload this page.'));
    };
    document.head.append(script);
  });
}

const loadRun = async (id) => (await load(`runs-${Math.floor(id / lab.runsInAFile)}`))[id];

// The whole database in outline, oldest first. A run has its `cells`, and a complete tune is among
// its cell's `tunes`, with its `run`, the `previous` tune and, from a nightly, its `nightCell`.
// The `unmeasured` cells are those that a night asked for, and no worker described.
const lab = { written: null, cells: [], unmeasured: [], runs: new Map(), nights: [] };

function joinRuns(summary) {
  const cells = new Map(summary.cells.map((row) => {
    const { id, device, extra, seeded, command, ...keys } = row;
    return [id, { ...cellOf({ ...JSON.parse(extra), ...keys }, device, JSON.parse(command)), seeded, tunes: [] }];
  }));
  const sortKey = (cell) => `${cell.device} ${cellTitle(cell)}`;
  lab.cells = [...cells.values()].sort((a, b) => inNaturalOrder(sortKey(a), sortKey(b)));

  for (const run of summary.runs) lab.runs.set(run.id, Object.assign(run, { cells: [], gates: [], skipped: [] }));
  const run = (row) => lab.runs.get(row.run_id);
  for (const id of summary.killed) lab.runs.get(id).state = 'interrupted';
  for (const row of summary.run_cells) run(row).cells.push(cells.get(row.series));
  for (const row of summary.gates) run(row).gates.push({ ...row, cell: cells.get(row.series) });
  for (const row of summary.skipped_cells) {
    const [measured] = run(row).cells;
    const command = measured?.isCommand ? { figure_from: true, takes: measured.takes } : null;
    run(row).skipped.push({ ...row, cell: cellOf(JSON.parse(row.cell), measured?.device, command) });
  }
  for (const row of summary.bisections) run(row).outcome = row;
  for (const step of summary.runs.filter(({ bisection }) => bisection)) {
    const bisection = lab.runs.get(step.bisection);
    bisection.cells = distinct([...bisection.cells, ...step.cells]);
  }
  for (const row of summary.profiles) lab.runs.get(row.tune).profile = row.run_id;
  for (const tune of summary.tunes) {
    const cell = cells.get(tune.series);
    Object.assign(tune, { cell, run: run(tune), previous: cell.tunes.at(-1), changedChoices: [] });
    tune.command = JSON.parse(tune.command);
    cell.tunes.push(tune);
    tune.run.tune = tune;
  }
  for (const row of summary.changed_choices) run(row).tune.changedChoices.push(row);
  for (const row of summary.shifts) run(row).tune.shift = row.ratio;
}

function joinNights(summary) {
  for (const night of summary.nights) {
    const run = lab.runs.get(night.run_id);
    run.nightly = Object.assign(night, { run, cells: [] });
    run.git_commit = night.git_commit;
  }
  lab.nights = summary.runs.flatMap((run) => run.nightly ?? []);

  const nightCells = new Map(summary.night_cells.map((row) => [row.id, row]));
  for (const row of summary.night_cells) {
    const night = lab.runs.get(row.run_id).nightly;
    const tuneRun = lab.runs.get(row.tune_run_id);
    const cell = tuneRun?.cells[0] ?? cellOf(JSON.parse(row.asked) ?? {}, row.gpu);
    if (!tuneRun?.cells[0]) lab.unmeasured.push(cell);
    Object.assign(row, { night, cell, tune: tuneRun?.tune, pairs: {}, findings: [] });
    night.cells.push(row);
    night.run.cells.push(cell);
    if (row.tune) row.tune.nightCell = row;
  }
  for (const row of summary.pairs) nightCells.get(row.night_cell_id).pairs[row.against] = row;
  for (const row of summary.findings) nightCells.get(row.night_cell_id).findings.push(row);
}

async function loadLab() {
  const summary = await load('summary');
  lab.written = summary.written;
  lab.runsInAFile = summary.runs_in_a_file;
  joinRuns(summary);
  joinNights(summary);
}
