// Speed by commit. Paired figures and stored timings get a chart each, and are never mixed.
'use strict';

const HISTORY_CELLS = 12;
const HISTORY_SPANS = [['30', '30 tunes'], ['90', '90 tunes'], ['365', '365 tunes'], ['all', 'All']];

const CHANGE_RULES = {
  paired: { tone: 'text', dash: [] },
  unpaired: { tone: 'text', dash: [1.5, 3] },
  surroundings: { tone: 'warn', dash: [7, 4] },
};

function commitAxis(tunes) {
  const label = (x) => tunes[x] && nodes([commitOf(tunes[x].run), day(tunes[x].run.started)]);
  return axis('', label, {
    min: -0.7, max: tunes.length - 0.3, grace: 0, grid: { display: false },
    ticks: { precision: 0, maxTicksLimit: 12, autoSkipPadding: 12 },
  });
}

// `pointOf(tune)` gives {y, low, high, tip, href, tone}, or nothing.
function historyChart(title, tunes, changes, source, pointOf, format, level) {
  const points = tunes.map((tune, x) => ({ x, ...pointOf(tune) })).filter((point) => point.y != null);
  if (!points.length) return h('p.absent', 'Nothing was recorded.');
  for (const point of points) {
    const { run } = tunes[point.x];
    point.tip = [nodes([commitOf(run), moment(run.started)]).join(', '), point.tip];
  }
  // A change lies between two tunes. One of surroundings is set a little apart from one of speed.
  const marked = changes.filter((item) => item.mark && [source, 'surroundings'].includes(item.source));
  const lines = [...groupBy(marked, (item) => item.tune)].flatMap(([tune, items]) => items.map((item, i) => ({
    x: tunes.indexOf(tune) - 0.5, ...CHANGE_RULES[items[0].source],
    label: i === 0 && items.map(({ mark }) => mark).join(', '),
  })));
  const small = { pointRadius: tunes.length > 100 ? 1.2 : 2.5, pointStyle: 'circle', pointHitRadius: 5 };
  // A span of at least 1%, so that noise looks flat.
  const leastSpan = [0.995, 1.005].map((share) => share * (level ?? points.at(-1).y));
  return chart(title, {
    datasets: [...groupBy(points, (point) => point.tone)].map(([tone, data]) =>
      dataset(tone, tone, data, ['good', 'bad'].includes(tone) ? {} : small)),
    options: {
      layout: { padding: { top: 20 } },
      scales: { x: commitAxis(tunes), y: axis('', format, spanning(points, 'y', ...leastSpan)) },
    },
    plugins: [rules([...lines, ...(level ? [{ y: level }] : [])]), whiskers('y')],
  });
}

function pairedFigure(tunes, changes) {
  const pairOf = (tune, against) => tune.nightCell?.pairs[against];
  const against = ['reference', 'last-night'].find((side) => tunes.some((tune) => pairOf(tune, side)?.speedup));
  if (!against) return null;
  const title = `Paired: speedup over ${against === 'reference' ? 'the pinned reference' : 'the night before'}`;
  const pointOf = (tune) => {
    const { speedup: y, low, high, verdict, run_id } = pairOf(tune, against) ?? {};
    const tone = { faster: 'good', slower: 'bad' }[pairOf(tune, 'last-night')?.verdict] ?? 'accent';
    return { y, low, high, tone, tip: `${times(y)}, ${verdict}`, href: address(`run/${run_id}`) };
  };
  return figure(title, 'Both sides ran interleaved on one machine. Bars are 99% intervals.',
    historyChart(title, tunes, changes, 'paired', pointOf, times, 1));
}

// For a command, or a worker that counts no tokens.
function unpairedCostFigure(tunes, changes) {
  const measure = measureOf(tunes.at(-1).command);
  const title = `Unpaired: ${tunes[0].cell.weighted ? 'the figures’ weighted cost; lower is better' : measure.title.replace(/^T(?=he |ime )/, 't')}`;
  const pointOf = ({ seconds, run }) => {
    const y = measure.of(seconds);
    return { y, tone: 'plain', tip: measure.format(y), href: address(`run/${run.id}`) };
  };
  return figure(title, 'As each tune stored it. The machine’s state moves these too.',
    historyChart(title, tunes, changes, 'unpaired', pointOf, measure.format));
}

function unpairedFigure(tunes, changes) {
  if (tunes.every((tune) => tune.tokens_per_second == null)) return unpairedCostFigure(tunes, changes);
  const title = 'Unpaired: tokens/s as each tune stored it';
  const pointOf = ({ tokens_per_second: y, slowest: low, fastest: high, run }) => ({
    y, low, high, tone: 'plain', tip: `${number(y, 1)} tokens/s`, href: address(`run/${run.id}`),
  });
  return figure(title, 'The machine’s state moves these too. Bars span one tune’s replicates.',
    historyChart(title, tunes, changes, 'unpaired', pointOf, (value) => Number(value.toPrecision(5))));
}

function changesTable(changes, firstRows) {
  const sources = { surroundings: '╎ not code', paired: '│ paired', unpaired: '┊ unpaired', output: 'output' };
  return table([
    ['When', ({ tune }) => day(tune.run.started), 'tight'],
    ['Commits', ({ tune }) => commitRange(tune.previous?.run.git_commit, tune.run.git_commit)],
    ['Change', ({ what }) => (STATUSES.has(what) ? badge(what) : h('span.badge.plain', what))],
    ['Kind', ({ source }) => muted(sources[source]), 'tight'],
    ['Detail', ({ text }) => text, 'prose'],
    ['Evidence', ({ evidence }) => runLink(evidence), 'tight'],
  ], [...changes].reverse(), firstRows);
}

function cellHistory(cell, span, isAlone) {
  const tunes = cell.tunes.slice(-span);
  const changes = tunes.flatMap(changesAt);
  return section(null, cellLabel(cell),
    h('div.columns', pairedFigure(tunes, changes), unpairedFigure(tunes, changes)),
    changesTable(changes, isAlone ? PAGE_ROWS : 3));
}

function historyView() {
  const cells = tunedCells();
  if (!cells.length) return [heading('History'), nothingToShow('tunes', 'abba tune')];
  const span = HISTORY_SPANS.find(([value]) => value === route.query.get('last'))?.[0] ?? '90';
  const hasHistory = ({ tunes }) => tunes.length > 1 || changesAt(tunes[0]).length > 0;
  const drawn = cells.length === 1 ? cells : cells.filter(hasHistory).slice(0, HISTORY_CELLS);
  const rest = cells.filter((cell) => !drawn.includes(cell));
  const key = (style, text) => h('span', h(`span.key.${style}`), text);
  return [
    heading('History', key('paired', 'a change, measured in pairs'), key('unpaired', 'a lasting shift in stored timings'),
      key('surroundings', 'a new driver, device, compiler or reference')),
    parameter('last', 'Last', HISTORY_SPANS, span),
    drawn.map((cell) => cellHistory(cell, Number(span) || Infinity, cells.length === 1)),
    rest.length > 0 && section(null, drawn.length ? 'More cells' : 'A history begins with a cell’s second tune', table([
      ['Cell', (cell) => link('history', filtersOf(cell), cellLabel(cell)), 'cell'],
      ['Tunes', ({ tunes }) => tunes.length, 'number'],
      ['Tokens/s', ({ tunes }) => number(tunes.at(-1).tokens_per_second, 1), 'number'],
      ['Figure', ({ tunes }) => figureOf(tunes.at(-1)), 'number'],
      ['Newest tune', ({ tunes }) => [runLink(tunes.at(-1).run.id), ' ', muted(day(tunes.at(-1).run.started))], 'tight'],
    ], rest)),
  ];
}
