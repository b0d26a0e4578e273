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

const inUnit = known((value, unit) =>
  `${value < 1e5 ? Number(value.toPrecision(5)) : value.toFixed(0)}${unit ? ` ${unit}` : ''}`);

// How to show what is stored as seconds. For a command, its environment says what that stands for,
// as in results/store/stated_figure.cpp. `text` takes the stored value, and `format` the shown one.
function measureOf(environment) {
  const { better, work, unit, time_unit: timeUnit } = environment?.figure_from ? environment : {};
  const measure = (title, of, format) => ({ title, of: known(of), format, text: known((stored) => format(of(stored))) });
  const figure = (direction, of) =>
    measure(`${unit ?? 'The command’s figure'}; ${direction} is better`, of, (value) => inUnit(value, unit));
  if (better === 'lower') return figure(better, (stored) => stored);
  if (better || work) return figure('higher', (stored) => (work ?? 1) / stored);
  const inASecond = { ns: 1e9, us: 1e6, ms: 1e3 }[timeUnit];
  return measure('Time of a run', (seconds) => seconds, inASecond ? known((seconds) => inUnit(seconds * inASecond, timeUnit)) : duration);
}

// Of a tune that counts no tokens. The cost of weighted figures has no unit to be shown in.
const figureOf = (tune) => tune && !tune.cell.weighted && measureOf(tune.command).text(tune.seconds);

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

function rangeOf(low, high) {
  if (low == null) return 'no interval';
  return low < 1 && high > Math.max(1, 2 * low) ? 'too noisy' : low < high && `${number(low, 3)}–${number(high, 3)}`;
}

function speedup(row) {
  const interval = intervalOf(row);
  if (!interval) return null;
  const { estimate, low, high } = interval;
  return h('span.speedup', times(estimate), ' ', muted(rangeOf(low, high)));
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
  ['other-class', ['≈', 'warn']],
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

// A command has a batch or a context only if it takes one, and its model often names its figure.
function commandCellName({ model, figure, weights, limits, batch, context }, takes = '') {
  const shares = Object.entries(weights ?? {}).filter(([, share]) => share > 0);
  return nodes([
    shares.map(([name, share]) => (shares.length > 1 ? `${name} ${percent(share)}` : name)),
    !weights && !model && figure,
    limits,
    (takes.includes('batch') || batch !== 1) && `batch ${batch}`,
    (takes.includes('context') || context !== 512) && `context ${context}`,
  ]).join(', ');
}

// `command` is the environment of the cell, if that is known to be a command's.
function cellOf(keys, device, command) {
  const isCommand = Boolean(command?.figure_from || (keys.figure && !keys.model));
  const name = isCommand ? commandCellName(keys, command?.takes) : cellName(keys);
  return { device, model: keys.model, name, isCommand, takes: command?.takes ?? '', weighted: isCommand && 'weights' in keys };
}

const cellTitle = (cell) => nodes([cell.model, cell.name]).join(', ');
const cellLabel = (cell) => cell && [cellTitle(cell), ' ', h('span.muted.device', cell.device)];
