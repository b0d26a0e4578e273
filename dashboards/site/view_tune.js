// A tune: its result, each site's variants, and the evidence behind them.
'use strict';

// A trial is stated against the incumbent of its day. To share one axis, each is carried along those
// links to the chosen variant. Bounds multiply, which can only widen the interval.
function gainsOver(root, trials) {
  const gains = new Map([[root, { estimate: 1 }]]);
  const carry = (base, { estimate, low, high }) => ({
    estimate: base.estimate * estimate,
    low: base.low === null || low == null ? null : (base.low ?? 1) * low,
    high: base.high === null || high == null ? null : (base.high ?? 1) * high,
  });
  const timed = trials.filter((trial) => trial.speedup != null);
  const byAgainst = groupBy(timed, (trial) => trial.against);
  const byName = new Map(timed.map((trial) => [trial.variant, trial]));
  for (const [name, base] of gains) {  // A Map's iterator also visits what is added on the way.
    for (const trial of byAgainst.get(name) ?? []) {
      if (!gains.has(trial.variant)) gains.set(trial.variant, carry(base, intervalOf(trial)));
    }
    const own = byName.get(name);
    if (own && !gains.has(own.against)) {
      const inverse = { estimate: 1 / own.speedup, low: own.high && 1 / own.high, high: own.low && 1 / own.low };
      gains.set(own.against, carry(base, inverse));
    }
  }
  return gains;
}

// Weighted by kernel time, as in the view variant_profiles.
function occupancyOf(kernels, key) {
  const measured = kernels.filter((kernel) => kernel[key] != null);
  const weight = (kernel) => kernel.nanoseconds || 1;
  return measured.length ? 1e-6 * sum(measured, (kernel) => weight(kernel) * kernel[key]) / sum(measured, weight) : null;
}

// The sites, each with its `trials` from the fastest, and the `root` variant that they are stated against.
function sitesOf(data, occupancyKey) {
  const trialsBySite = groupBy(data.trials, (trial) => trial.site);
  const kernelsBySite = groupBy(data.kernels, (kernel) => kernel.site);
  return data.sites.map((site) => {
    const trials = trialsBySite.get(site.site) ?? [];
    const kernels = groupBy(kernelsBySite.get(site.site) ?? [], (kernel) => kernel.variant);
    const root = site.variant ?? trials.find((trial) => trial.status === 'chosen')?.variant ??
      trials.find((trial) => trial.against)?.against ?? site.default_variant;
    const gains = gainsOver(root, trials);
    for (const trial of trials) {
      const own = kernels.get(trial.variant) ?? [];
      Object.assign(trial, {
        chosen: trial.variant === root,
        gain: gains.get(trial.variant),
        occupancy: occupancyOf(own, occupancyKey),
        // A chain's time belongs to no one site.
        seconds: (own.every(({ chain }) => chain === site.site) && 1e-9 * sum(own, (kernel) => kernel.nanoseconds)) || null,
      });
    }
    trials.sort((a, b) => b.chosen - a.chosen || (b.gain?.estimate ?? 0) - (a.gain?.estimate ?? 0));
    return { ...site, root, trials };
  });
}

function siteForest(site, sampled, occupancyTitle) {
  const measured = (trial) => trial.speedup != null &&
    (sampled.has(trial.comparison_id) ? samplesLink(trial.comparison_id, speedup(trial)) : speedup(trial));
  // A status is against the incumbent of its day, and a mark against the chosen variant.
  const markOf = ({ gain, status }) => ({
    ...gain, status: gain && ['faster', 'same', 'inconclusive'].includes(status) ? (isSlower({ gain }) ? 'slower' : 'same') : status,
  });
  const facts = [site.operation, site.shape, `default ${site.default_variant}`,
    site.pinned ? 'pinned' : null, site.idle ? 'idle: fused away in this plan' : null];
  const head = h('h3', site.site, ' ', muted(joined(facts)));
  const [first] = site.trials;
  const hasMoved = site.trials.some(({ against }) => against && against !== site.root);
  if (site.trials.length === 1 && first.status === 'chosen') {
    return h('div.site', { id: `site-${site.site}` }, head, h('div', joined([first.variant, muted(log(first.reason))], ': ')));
  }
  return h('div.site', { id: `site-${site.site}` }, head,
    forest(`Speedup over ${site.root}`, [
      ['Variant', (trial) => (trial.chosen ? h('strong', trial.variant) : trial.variant), 'name'],
      ['As measured', (trial) => measured(trial) || ' ', 'measured'],
      ['Against', (trial) => hasMoved && muted(trial.against), 'against'],
      ['Bits', (trial) => exactness(trial.bit_exact) ?? ' ', 'short'],
      [occupancyTitle, (trial) => percent(trial.occupancy), 'number.short'],
      ['Status', (trial) => badge(trial.status === 'changes-bits' && trial.bit_exact ? 'other-class' : trial.status), 'status'],
      ['Why', (trial) => log(trial.reason) ?? ' ', 'prose'],
    ], site.trials, markOf));
}

function tuneTiles(run, tuning, sites, arithmetic) {
  if (!tuning) return null;
  const speed = { ...run.tune, ...arithmetic };
  const changed = sites.filter((site) => site.variant !== site.default_variant).length;
  const bits = tuning.bit_exact == null ? 'unchecked' : tuning.bit_exact ? 'the same' : 'differ';
  return [
    tiles(
      [`Speedup over ${tuning.baseline}`, times(run.speedup), rangeOf(run.low, run.high) || 'it is the same plan'],
      ['Tokens/s', number(speed.tokens_per_second, 1)],
      ['Figure', figureOf(run.tune)],
      boundTile(speed),
      ['Bits', bits, `against ${tuning.baseline}; --bits ${tuning.bits_policy}`],
      ['Sites off their default', sites.length > 1 && `${changed} of ${sites.length}`]),
    tuning.restored && h('div.banner', 'The search’s plan was given up: ', log(tuning.restored)),
    tuning.ending !== 'converged' &&
      h('div.banner', `The search stopped early (${tuning.ending})${tuning.untried ? `, with ${count(tuning.untried, 'variant')} untried` : ''}.`),
  ];
}

function figuresSection({ figures, command, head }) {
  const text = (value, unit) => (unit === 'time' ? measureOf({ ...head.environment, better: null }).text(value) : inUnit(value, unit));
  return figures?.length > 0 && section('figures', 'The figures, as means', table([
    ['Figure', (row) => row.name],
    ['Baseline', (row) => text(row.baseline, row.unit), 'number'],
    ['Chosen', (row) => text(row.chosen, row.unit), 'number'],
  ], figures), command && note('The chosen command is ', code(command)));
}

function finalsSection(data) {
  const bits = ['Bits', (row) => exactness(row.bit_exact)];
  const finals = forest('Speedup', [
    ['Comparison', (row) => [`${row.title ? row.name_b : 'the tuned plan'} over ${row.name_a} `, muted(row.site)], 'prose'],
    ['Measured', speedup], ['Verdict', (row) => badge(row.verdict)], bits,
    ['Question', (row) => row.title, 'prose'],
    ['Note', (row) => log(row.message), 'prose'],
  ], data.finals, (row) => ({ ...intervalOf(row), status: row.verdict }));
  const winners = table([
    ['Site', (row) => row.site], ['Class', (row) => row.numerics], ['Variant', (row) => row.variant],
    ['Would give', speedup], ['Against', (row) => row.against],
  ], [...data.class_winners].sort((a, b) => b.speedup - a.speedup), 5);
  return [
    finals && section('questions', 'Named plans and standing questions', finals),
    winners && section('classes', 'The best of each other numerics class', winners),
  ];
}

// Only abba profile times variants alone. Without one, a kernel's time in the step stands in.
async function tuneProxies(run, sites, occupancyTitle) {
  const isolations = run.profile ? (await loadRun(run.profile)).report.variants : [];
  const alone = groupBy(isolations.filter((row) => row.isolated_seconds != null && row.status), (row) => row.site);
  const variantsOf = (site) => site.trials.filter((trial) => trial.gain).map((trial) => (alone.size
    ? { ...trial, seconds: alone.get(site.site)?.find((row) => row.variant === trial.variant)?.isolated_seconds }
    : trial));
  return proxiesSection(new Map(sites.map((site) => [site.site, variantsOf(site)])), {
    occupancyTitle,
    timeTitle: alone.size ? 'alone' : 'own kernels',
    timeRemark: alone.size ? ['Timed alone in ', runLink(run.profile), '.']
      : ['These are times within a profiled step; ', code('abba profile'), ' times each variant alone.'],
  });
}

function tuneStep(data) {
  if (data.step) return stepSection(data.step, 'From one profile of the tuned plan, which ran apart from the timing.');
  return data.kernels.length > 0 && data.tunings.length > 0 && section('step', 'The step’s time by site',
    note('The tuned plan was not profiled as a whole; ', code('abba profile --plan'), ' does that.'));
}

async function tuneView(run, data) {
  const [tuning] = data.tunings;
  const ratio = known((ppm) => ppm / 1e6);
  for (const trial of data.trials) {
    Object.assign(trial, { speedup: ratio(trial.speedup_ppm), low: ratio(trial.low_ppm), high: ratio(trial.high_ppm) });
  }
  const achieved = data.kernels.some((kernel) => kernel.achieved_ppm != null);
  const sites = sitesOf(data, achieved ? 'achieved_ppm' : 'theoretical_ppm');
  const sampled = new Set(data.replicates.map((row) => row.comparison_id));
  const worstGain = (site) => site.trials.findLast((trial) => trial.gain)?.gain.estimate ?? 1;
  const isChanged = (site) => site.root !== site.default_variant;
  const tried = sites.filter((site) => site.trials.length)
    .sort((a, b) => isChanged(b) - isChanged(a) || worstGain(a) - worstGain(b));
  const parts = nodes([
    figuresSection(data),
    tuneStep(data),
    (data.kernels.length > 0 || !run.cells[0]?.isCommand) && await tuneProxies(run, tried, achieved ? 'Achieved occupancy' : 'Theoretical occupancy'),
    tried.length > 0 && section('sites', 'Variants by site',
      note('Speedups of the whole run, with 99% intervals. A plot restates them against the chosen variant. ',
        'Sites that left their default come first, then those where a wrong choice costs most.'),
      tried.map((site) => siteForest(site, sampled, achieved ? 'Occupancy' : 'Theoretical occ.'))),
    finalsSection(data),
    samplesSection(data, tuning?.comparison_id, describeComparison,
      data.trials.some((trial) => trial.comparison_id && trial.speedup && !sampled.has(trial.comparison_id)) &&
        ['The search’s samples are in the database; ', code('abba report --search-samples N'), ' includes more tunes’.']),
  ]);
  return [
    tuneTiles(run, tuning, sites, data.arithmetic),
    h('p.contents', parts.map((part) => link(route.path, { at: part.id }, part.firstChild.textContent))),
    parts,
  ];
}
