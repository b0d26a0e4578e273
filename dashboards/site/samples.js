// The raw A/B/B/A samples of one comparison, in the order of time.
'use strict';

const samplesLink = (id, text) => link(route.path, { samples: id, at: 'samples' }, text);

function samplesChart(comparison, replicates, measure) {
  const points = [];
  const borders = [];
  replicates.forEach(({ samples }, replicate) => {
    if (replicate) borders.push({ x: points.length + 0.5, tone: 'line' });
    for (const sample of samples.split(' ')) {
      const y = measure.of(comparison.unit * parseInt(sample.slice(1), 10));
      const [arm, spoiled] = [sample[0].toUpperCase(), sample.endsWith('!')];
      const tip = `${arm}: ${measure.format(y)}, replicate ${replicate + 1}`;
      points.push({ x: points.length + 1, y, arm, spoiled, tip });
    }
  });
  const sound = (arm) => points.filter((point) => point.arm === arm && !point.spoiled);
  const x = axis('Timed runs, in order', null, { min: 0, max: points.length + 1, grid: { display: false } });
  return chart('Raw samples', {
    datasets: [
      dataset(`A: ${comparison.name_a}`, 'plain', sound('A'), { backgroundColor: 'transparent' }),
      dataset(`B: ${comparison.name_b}`, 'accent', sound('B'), { pointRadius: 4 }),
      dataset('spoiled, and not counted', 'bad', points.filter((point) => point.spoiled),
        { pointStyle: 'crossRot', rotation: 0 }),
    ],
    legend: true,
    options: { scales: { x, y: axis(measure.title, measure.format) } },
    plugins: [rules(borders)],
  });
}

function describeComparison({ purpose, title, site, name_a, name_b }) {
  if (purpose === 'single-runs') return `${name_b}, timed alone`;
  return `${title ?? nodes([purpose, site]).join(' at ')}: ${name_b} against ${name_a}`;
}

// Shows the comparison that the address names, or else `preferred`.
function samplesSection(data, preferred, describe = describeComparison, remark = '', environmentOf = () => data.head.environment) {
  const replicates = groupBy(data.replicates.filter((row) => row.samples), (row) => row.comparison_id);
  const sampled = data.comparisons.filter(({ id }) => replicates.has(id));
  if (!sampled.length) return null;
  const withId = (id) => sampled.find((comparison) => comparison.id === id);
  const picked = withId(Number(route.query.get('samples'))) ?? withId(preferred) ?? sampled.at(-1);
  return section('samples', 'Raw samples',
    note(picked.purpose !== 'single-runs' && 'Blocks of A B B A and B A A B. ', 'A vertical line starts a replicate, with fresh instances. ', remark),
    parameter('samples', 'Comparison', sampled.map((row) => [row.id, describe(row)]), picked.id),
    samplesChart(picked, replicates.get(picked.id), measureOf(environmentOf(picked))));
}
