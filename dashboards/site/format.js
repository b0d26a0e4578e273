// Figures as text. Each gives null for what is unknown.
'use strict';

const known = (format) => (value, ...rest) => (value == null ? null : format(value, ...rest));

const number = known((value, decimals = 0) => value.toFixed(decimals));
const percent = known((share, decimals = 0) => `${(100 * share).toFixed(decimals)}%`);
const teraflops = known((rate) => `${Number((rate / 1e12).toPrecision(3))} TFLOP/s`);
// Of a site or a run: whether its operations take longer at the peak than its bytes at the bandwidth.
const isArithmeticBound = (speed) => speed.peak_fraction > (speed.roofline_fraction ?? 0);
const boundTile = (speed) => (isArithmeticBound(speed)
  ? ['Of the peak', percent(speed.peak_fraction, 1), teraflops(speed.flop_rate)]
  : ['Of the roofline', percent(speed.roofline_fraction, 1)]);
const times = known((ratio) => `${ratio.toFixed(3)}×`);
const change = known((ratio) => `${ratio < 1 ? '−' : '+'}${percent(Math.abs(ratio - 1), 1)}`);
const day = known((time) => time.slice(0, 10));
const moment = known((time) => `${day(time)} ${time.slice(11, 16)} UTC`);
const shortCommit = known((commit) => (/^[0-9a-f]{12,}$/.test(commit) ? commit.slice(0, 7) : commit));
const count = (n, one, many = `${one}s`) => `${n} ${n === 1 ? one : many}`;

const duration = known((seconds) => {
  const units = [[3600, 'h'], [60, 'min'], [1, 's'], [1e-3, 'ms'], [1e-6, 'µs']];
  const [size, unit] = units.find(([least]) => Math.abs(seconds) >= least) ?? units.at(-1);
  return `${(seconds / size).toPrecision(4)} ${unit}`;
});

// A command's own figure is stored where seconds are, inverted if higher is better.
function measureOf(environment) {
  const better = environment?.better;
  if (!better) return { title: 'Time of a run', of: (seconds) => seconds, format: duration };
  return {
    title: `The command’s figure; ${better} is better`,
    of: known((stored) => (better === 'higher' ? 1 / stored : stored)),
    format: known((value) => String(Number(value.toPrecision(5)))),
  };
}

const commitOf = (run) => run.git_commit && shortCommit(run.git_commit) + (run.dirty ? '-dirty' : '');

function commitRange(from, to) {
  if (!to) return null;
  return code(from && from !== to ? `${shortCommit(from)}..${shortCommit(to)}` : shortCommit(to));
}

// Takes both forms: the columns speedup, low and high, and the object that the commands print.
function intervalOf(row) {
  if (row?.speedup == null) return null;
  return row.speedup.estimate ? row.speedup : { estimate: row.speedup, low: row.low, high: row.high };
}

function speedup(row) {
  const interval = intervalOf(row);
  if (!interval) return null;
  const { estimate, low, high } = interval;
  const range = low == null ? 'no interval' : low < high && `${number(low, 3)}–${number(high, 3)}`;
  return h('span.speedup', times(estimate), ' ', muted(range));
}

// Every status has a sign and a word, so that its colour is never needed.
const STATUSES = new Map([
  ['chosen', ['◆', 'accent']],
  ['faster', ['▲', 'good']],
  ['slower', ['▼', 'bad']],
  ['regression', ['▼', 'bad']],
  ['same', ['=', 'plain']],
  ['inconclusive', ['?', 'plain']],
  ['undecided', ['?', 'warn']],
  ['changes-bits', ['≠', 'warn']],
  ['changed-bits', ['≠', 'bad']],
  ['changed-choice', ['⇄', 'accent']],
  ['wrong', ['✕', 'bad']],
  ['crashed', ['✕', 'bad']],
  ['timed-out', ['✕', 'bad']],
  ['failed', ['✕', 'bad']],
  ['interrupted', ['‖', 'warn']],
  ['as-good', ['=', 'plain']],
  ['as-bad', ['▼', 'bad']],
  ['culprit', ['◆', 'bad']],
  ['suspects', ['◇', 'bad']],
  ['found', ['◆', 'bad']],
  ['bisected', ['◆', 'accent']],
  ['spread', ['▼', 'bad']],
  ['no-change', ['=', 'plain']],
  ['not-found', ['?', 'warn']],
  ['complete', ['✓', 'plain']],
  ['passed', ['✓', 'good']],
]);

const badge = known((status) => {
  const [sign, tone] = STATUSES.get(status) ?? ['○', 'plain'];
  return h(`span.badge.${tone}`, `${sign} ${status.replaceAll('-', ' ')}`);
});

const exactness = known((same) => (same ? '= same' : h('strong.warn', '≠ differ')));

const meter = known((share) =>
  h('span.meter', h('meter', { value: share }), percent(share, 1)));

const DEFAULT_EXTRA = { temperature: 1, sampling_seed: 0, seed: 0 };
const CELL_FIELDS = ['model', 'phase', 'batch', 'context', 'sampling'];

// What tells the cells of one model apart. `keys` may hold the user's own.
function cellName(keys) {
  const own = Object.entries(keys)
    .filter(([key, value]) => !CELL_FIELDS.includes(key) && value !== DEFAULT_EXTRA[key])
    .map(([key, value]) => `${key} ${typeof value === 'string' ? value : JSON.stringify(value)}`);
  return nodes([
    keys.phase !== 'decode' && keys.phase,
    keys.batch != null && `batch ${keys.batch}`,
    keys.context != null && `context ${keys.context}`,
    keys.sampling !== 'greedy' && keys.sampling,
    own,
  ]).join(', ');
}

const cellOf = (keys, device) => ({ device, model: keys.model, name: cellName(keys) });
const cellTitle = (cell) => nodes([cell.model, cell.name]).join(', ');
const cellLabel = (cell) => cell && [cellTitle(cell), ' ', h('span.muted.device', cell.device)];
