// A comparison: the verdict for each cell, and the kernels that changed.
'use strict';

// A site's field on both sides, such as "40 → 56". Lists have a value for each kernel.
function bothSides(site, field, format = String) {
  const [a, b] = ['a', 'b'].map((side) => nodes(site[`${field}_${side}`]).map((value) => format(value)).join(', '));
  return a === b ? a && muted(a) : `${a || 'none'} → ${b || 'none'}`;
}

function changedKernels(cell) {
  const statusOf = ({ changed, speedup }) =>
    (changed.includes('time') && speedup ? (speedup.estimate < 1 ? 'slower' : 'faster') : 'inconclusive');
  return h('div.site', h('h3', cellTitle(cell.label)), forest('Speedup of its kernels', [
    ['Site', (site) => site.site, 'name'],
    ['Profiled', speedup],
    ['Changed', (site) => h('strong', site.changed.join(', '))],
    ['Variant', (site) => bothSides(site, 'variant')],
    ['Time a step', (site) => bothSides(site, 'seconds', duration)],
    ['Registers', (site) => bothSides(site, 'registers')],
    ['Occupancy', (site) => bothSides(site, 'achieved_occupancy', percent)],
    ['Theoretical', (site) => bothSides(site, 'theoretical_occupancy', percent)],
  ], cell.sites, (site) => ({ ...site.speedup, status: statusOf(site) })));
}

function verdictsSection(cells, data) {
  const sampled = new Set(data.replicates.map((row) => row.comparison_id));
  const side = (name, environment) => [code(name), environment?.commit && [' at ',
    code(commitOf({ git_commit: environment.commit, dirty: environment.dirty === 'true' }))]];
  const [first] = cells;
  return section('cells', 'The verdict for each cell',
    note('A is ', side(first.a, first.environment_a), ', and B is ', side(first.b, first.environment_b),
      '. Above 1, B is faster. Bars are 99% intervals.'),
    forest('Speedup of B', [
      ['Cell', (row) => cellTitle(row.label), 'cell'],
      ['Measured', (row) => (sampled.has(row.comparison) ? samplesLink(row.comparison, speedup(row)) : speedup(row))],
      ['Verdict', (row) => distinct([row.verdict, row.fault]).map((status) => [badge(status), ' '])],
      ['Bits', (row) => exactness(row.bit_exact), 'tight'],
      ['Tokens', (row) => exactness(row.same_tokens), 'tight'],
      ['A', (row) => measureOf(row.environment_a).text(row.seconds_a), 'number'],
      ['B', (row) => measureOf(row.environment_b).text(row.seconds_b), 'number'],
      ['Replicates', (row) => row.replicates, 'number'],
    ], cells, (row) => ({ ...row.speedup, status: row.verdict })),
    distinct(cells.flatMap((row) => row.notes.map(({ text }) => text))).map((text) => h('div.note', log(text))));
}

function comparisonView(run, data) {
  const { report } = data;
  const all = report.cells.map((row) => ({ ...row, label: cellOf(row.cell, row.environment_a?.device, row.environment_a) }));
  const cells = all.filter((row) => passes(row.label));
  const changed = cells.filter((row) => row.sites.length);
  const worst = all.find((row) => row.speedup?.estimate === report.speedup?.estimate);
  const cellWith = ({ id }) => all.find((row) => row.comparison === id);
  const ofWorst = all.length > 1 && 'of the worst cell';
  return [
    tiles(
      ['Verdict', badge(report.verdict), ofWorst],
      ['Speedup of B', speedup(report), ofWorst],
      ['Bits', all.length > 0 && (exactness(report.bit_exact) ?? 'unchecked')]),
    report.message && h('div.banner', 'Not passed: ', log(report.message)),
    cells.length < all.length && note(`The filters hide ${count(all.length - cells.length, 'cell')}.`),
    cells.length > 0 && [
      verdictsSection(cells, data),
      (changed.length > 0 || !cells[0].label.isCommand) && section('kernels', 'Kernels that changed', changed.length
        ? [note('From profiles, which explain a verdict and never decide it.'), changed.map(changedKernels)]
        : note('No change was recorded in any site’s variant, code, time, registers or occupancy.')),
    ],
    report.not_run.length > 0 && section('not-run', 'Not run', table([
      ['Cell', (row) => cellTitle(cellOf(row.cell, null, all[0]?.environment_a)), 'cell'],
      ['Why', (row) => log(row.why), 'prose'],
    ], report.not_run)),
    samplesSection(data, worst?.comparison, (row) => cellTitle(cellWith(row).label), '', (row) => cellWith(row).environment_a),
  ];
}
