// The overview: what needs attention, then where each cell stands.
'use strict';

const TREND_TUNES = 30;

function trend(cell) {
  const speedOf = (tune) => tune.tokens_per_second ?? measureOf(tune.command).of(tune.seconds);
  const points = nodes(cell.tunes.slice(-TREND_TUNES).map(speedOf)).map((y, x) => ({ x, y }));
  if (points.length < 2) return null;
  // A span of at least 4%, so that noise looks flat.
  const y = { display: false, ...spanning(points, 'y', 0.98 * points.at(-1).y, 1.02 * points.at(-1).y) };
  return link('history', filtersOf(cell), chart(`History of ${cellTitle(cell)}`, {
    datasets: [dataset('', 'accent', points, { showLine: true, pointRadius: 0, borderWidth: 1.5 })],
    options: { events: [], scales: { x: { display: false, max: points.length - 1 }, y } },
  }, 'spark'));
}

function pairedColumn(title, against, nightCellOf) {
  return [title, (row) => {
    const pair = nightCellOf(row)?.pairs[against];
    if (!pair) return null;
    if (!pair.run_id) return h('span.muted', { title: pair.missing }, 'not measured');
    return h('a.quiet', { href: address(`run/${pair.run_id}`) }, badge(pair.verdict), ' ', speedup(pair));
  }, 'tight'];
}

function gainOf(tune) {
  if (!tune?.has_choices) return null;
  const isBaseline = tune.run.low === 1 && tune.run.high === 1;
  return isBaseline ? muted(`none over ${tune.baseline}`) : [speedup(tune.run), h('div.muted', `over ${tune.baseline}`)];
}

// For rows that may have a tune, and may have been part of a night.
function standingColumns(tuneOf, nightCellOf) {
  return [
    ['Tokens/s', (row) => strong(number(tuneOf(row)?.tokens_per_second, 1)), 'number'],
    ['Figure', (row) => strong(figureOf(tuneOf(row))), 'number'],
    ['Gain from tuning', (row) => gainOf(tuneOf(row)), 'tight'],
    ['Of roofline', (row) => meter(tuneOf(row)?.roofline_fraction)],
    pairedColumn('Against last night', 'last-night', nightCellOf),
    pairedColumn('Against the reference', 'reference', nightCellOf),
  ];
}

function cellsTable(cells) {
  const tunes = cells.map((cell) => cell.tunes.at(-1));
  return table([
    ['Cell', ({ cell }) => link('history', filtersOf(cell), cellTitle(cell)), 'cell'],
    ...standingColumns((tune) => tune, (tune) => tune.nightCell),
    ['Trend, unpaired', (tune) => trend(tune.cell)],
    ['Newest tune', ({ run }) => [runLink(run.id), ' ', muted(day(run.started))], 'tight'],
  ], tunes);
}

function attentionSummary(items) {
  const tally = [...groupBy(items, (item) => item.kind)];
  return h('p.tally', tally.map(([kind, group]) => h('span', h('strong', group.length), ' ', badge(kind))));
}

function overviewView() {
  const cells = tunedCells();
  const items = attentionItems();
  const nights = newestNights().map(({ run, name }) =>
    [runLink(run.id, `${name}, night of ${day(run.started)}`), ' ', commitRange(null, run.git_commit)]);
  const title = heading('Overview', ...nights.map((night) => h('span', night)), count(cells.length, 'tuned cell'));
  if (!cells.length && !items.length) return [title, nothingToShow('tunes', 'abba tune')];
  return [
    title,
    section('attention', 'Needs attention', items.length
      ? [attentionSummary(items), attentionTable(items)]
      : h('p.all-clear', '✓ Nothing: the newest runs report no regression, changed bits, failure or changed choice.')),
    [...groupBy(cells, (cell) => cell.device)].map(([device, own]) => section(null, device ?? 'Unnamed device',
      cellsTable(own),
      own.some((cell) => cell.seeded) && note('Seeded random weights: ',
        distinct(own.filter((cell) => cell.seeded).map((cell) => cell.model)).join(', '), '.'))),
  ];
}
