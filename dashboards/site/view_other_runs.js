// The pages of profiles, calibrations, checks, benchmarks and imports.
'use strict';

function profileView(run, { report }) {
  const totalOf = (kernel) => (kernel.launches ?? 1) * kernel.seconds;
  const variants = report.variants.filter((row) => row.isolated_seconds != null || row.error);
  return [
    tiles(
      ['Tokens/s', number(report.tokens_per_second, 1), report.spoiled && `spoiled: ${report.spoiled}`],
      boundTile(report),
      ['A profiled step', duration(report.step_seconds)],
      ['Gaps between kernels', duration(report.gap_seconds)]),
    stepSection(report, ''),
    report.sites.length > 0 && section('sites', 'Sites', table([
      ['Site', (row) => row.site ?? 'outside any site'],
      ['Launches', (row) => row.launches, 'number'],
      ['Time', (row) => duration(row.seconds), 'number'],
      ['Floor', (row) => duration(row.floor_seconds || null), 'number'],
      ['Of roofline', (row) => meter((!isArithmeticBound(row) && row.roofline_fraction) || null)],
      ['Arithmetic', (row) => teraflops(isArithmeticBound(row) ? row.flop_rate : null), 'number'],
      ['Of peak', (row) => meter(isArithmeticBound(row) ? row.peak_fraction : null)],
      ['Occupancy', (row) => percent(row.achieved_occupancy), 'number'],
      ['Theoretical occ.', (row) => percent(row.theoretical_occupancy), 'number'],
      ['Limiter', (row) => row.limiter],
    ], [...report.sites].sort((a, b) => b.seconds - a.seconds))),
    report.kernels.length > 0 && section('kernels', 'Kernels', table([
      ['Kernel', (row) => [log(row.name), h('div.muted', row.site)], 'prose'],
      ['Launches', (row) => row.launches, 'number'],
      ['Time of each', (row) => duration(row.seconds), 'number'],
      ['Grid', (row) => row.grid?.join('×'), 'number'],
      ['Block', (row) => row.block?.join('×'), 'number'],
      ['Registers', (row) => row.registers, 'number'],
      ['Shared bytes', (row) => row.shared_bytes, 'number'],
      ['Occupancy', (row) => percent(row.achieved_occupancy), 'number'],
      ['Theoretical occ.', (row) => percent(row.theoretical_occupancy), 'number'],
    ], [...report.kernels].sort((a, b) => totalOf(b) - totalOf(a)), 10)),
    variants.length > 0 && section('variants', 'Variants, timed alone',
      report.tune && note('End-to-end figures are from ', runLink(report.tune, `run ${report.tune}`, { at: 'proxies' }),
        ', whose page draws the two ranks.'),
      table([
        ['Site', (row) => row.site],
        ['Variant', (row) => row.variant],
        ['Alone', (row) => duration(row.isolated_seconds), 'number'],
        ['Isolated rank', (row) => row.isolated_rank, 'number'],
        ['End to end', (row) => times(row.end_to_end_speedup), 'number'],
        ['End-to-end rank', (row) => row.end_to_end_rank, 'number'],
        ['In the tune', (row) => badge(row.status)],
        ['Error', (row) => log(row.error), 'prose'],
      ], variants)),
  ];
}

function calibrationView(run, data) {
  const { report } = data;
  return [
    tiles(
      ['False verdicts', `${report.false_verdicts} of ${report.comparisons.length}`, 'with identical arms'],
      ['Noise between runs', percent(report.run_noise, 3)],
      ['Noise between replicates', percent(report.replicate_noise, 3)]),
    report.resolutions && section('resolutions', 'What it takes to resolve a change', table([
      ['Change', (row) => percent(row.change, 2)],
      ['Replicates', (row) => row.replicates, 'number'],
      ['Time', (row) => duration(row.seconds), 'number'],
    ], report.resolutions)),
    samplesSection(data, null, (row) => `A against A, ${data.comparisons.indexOf(row) + 1}`),
  ];
}

function checksView(run, { report: { checks } }) {
  return section('checks', `${sum(checks, (row) => row.passed)} of ${count(checks.length, 'check')} passed`, table([
    ['Operation', (row) => row.operation],
    ['Variant', (row) => row.variant],
    ['Result', (row) => badge(row.passed ? 'passed' : 'failed')],
    ['Tolerance used', (row) => meter(row.tolerance_used)],
    ['Cases', (row) => row.cases, 'number'],
    ['Failure', (row) => log(row.failure), 'prose'],
  ], [...checks].sort((a, b) => a.passed - b.passed)));
}

function benchmarksView(run, { report: { benchmarks } }) {
  const counters = (row) => Object.entries(row.counters ?? {}).map(([name, value]) => `${name} ${value?.toPrecision(4)}`);
  return section('benchmarks', 'Kernels, timed alone and unpaired', table([
    ['Benchmark', (row) => row.name, 'prose'],
    ['Time', (row) => duration(row.seconds), 'number'],
    ['Iterations', (row) => row.iterations, 'number'],
    ['Counters', (row) => counters(row).join(', '), 'prose'],
    ['Error', (row) => log(row.error), 'prose'],
  ], benchmarks));
}

function importView(run, { imports: [source], figures, head }) {
  if (!source) return null;
  const pairs = (text) => Object.entries(JSON.parse(text) ?? {}).map(([name, value]) => `${name} ${JSON.stringify(value)}`);
  const time = measureOf({ ...head.environment, figure_from: source.format });
  // The time of a figure that its harness states as a rate is only abba's way to hold it.
  const rateOf = ({ metrics }) => source.format !== 'google-benchmark' && ['tokens', 'requests']
    .map((work) => JSON.parse(metrics)[work] && inUnit(JSON.parse(metrics)[`${work}_per_second`], `${work}/s`)).find(Boolean);
  return section('figures', 'Unpaired figures',
    note('Another tool measured these, one after another, so they have no speedup, interval or verdict. From ',
      code(source.file), ` (${source.format})`,
      figures.length < source.total ? `: the fastest ${figures.length} of ${source.total}.` : '.'),
    table([
      ['Name', (row) => row.name, 'prose'],
      ['Parameters', (row) => pairs(row.parameters).join(', '), 'prose'],
      ['Figure', (row) => rateOf(row) || time.text(row.seconds), 'number'],
      ['Metrics', (row) => pairs(row.metrics).join(', '), 'prose'],
      ['Failure', (row) => log(row.failure), 'prose'],
    ], figures));
}
