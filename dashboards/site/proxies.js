// What a profiler suggests, beside what the whole run measured.
'use strict';

const MOST_RANKED = 20;

// A step's `sites` are {site, seconds, floor_seconds}.
function stepSection(step, remark) {
  const sites = step.sites.filter((site) => site.seconds > 0).sort((a, b) => b.seconds - a.seconds);
  if (!sites.length) return null;
  const name = (site) => site.site ?? 'outside any site';
  const bars = (key) => sites.filter((site) => site[key] > 0).map((site) => ({
    x: site[key],
    y: name(site),
    tip: `${duration(site.seconds)}; floor ${duration(site.floor_seconds) ?? 'unknown'}`,
  }));
  const floor = sum(sites, (site) => site.floor_seconds);
  const y = { grid: { display: false }, ticks: { autoSkip: false, color: colour('text') } };
  return section('step', 'The step’s time by site',
    note(`Kernels take ${duration(sum(sites, (site) => site.seconds))} a step`,
      floor ? `; ${step.peak_flop_rate ? 'their bytes or their arithmetic at the measured rates' : 'moving their bytes at the measured bandwidth'}, the floor, would take ${duration(floor)}. ` : '. ',
      remark),
    step.contradictions.map((why) => h('div.banner', `The profile is in doubt: ${why}.`)),
    chart('Time and floor by site', {
      type: 'bar',
      labels: sites.map(name),
      height: 90 + 24 * Math.min(sites.length, 200),
      datasets: [
        dataset('floor', 'text', bars('floor_seconds'), { pointStyle: 'rect', grouped: false, barThickness: 5 }),
        dataset('measured', 'bar', bars('seconds'), { pointStyle: 'rect', grouped: false, barThickness: 17 }),
      ],
      legend: true,
      options: { indexAxis: 'y', scales: { x: axis('', (value) => (value ? duration(value).replace(/[\d.]+/, Number) : '0'), { grace: 0 }), y } },
    }));
}

// Below, a variant is {variant, chosen, occupancy, seconds, gain}: `seconds` is its kernel's time, and
// `gain` the whole run's speedup over the chosen variant.
const isSlower = ({ gain }) => gain.high != null && gain.high < 1;

function misleadingOccupancy(variants) {
  const chosen = variants.find((variant) => variant.chosen);
  return variants.filter((variant) =>
    chosen?.occupancy != null && variant.occupancy > chosen.occupancy + 0.005 && isSlower(variant));
}

function misleadingTime(variants) {
  const chosen = variants.find((variant) => variant.chosen);
  return variants.filter((variant) => variant.seconds != null && variant.seconds < chosen?.seconds && isSlower(variant));
}

function occupancyChart(variants, title) {
  const misleading = misleadingOccupancy(variants);
  const points = (test) => variants.filter((row) => row.occupancy != null && test(row))
    .map(({ variant, occupancy, gain: { estimate, low, high } }) => ({
      x: occupancy, y: estimate, low, high, name: variant,
      tip: `${variant}: ${percent(occupancy)}, ${times(estimate)}`,
    }));
  const all = points(() => true);
  if (!all.length) return h('p.absent', 'No occupancy was recorded here. A CPU has none.');
  return chart('Occupancy against end-to-end speedup', {
    datasets: [
      dataset('chosen', 'accent', points((row) => row.chosen)),
      dataset('more occupancy, yet slower', 'bad', points((row) => misleading.includes(row))),
      dataset('other', 'plain', points((row) => !row.chosen && !misleading.includes(row))),
    ],
    legend: true,
    options: {
      scales: {
        x: axis(title, percent, { min: 0, max: 1, grace: 0 }),
        y: axis('End-to-end speedup', times, spanning(all, 'y', 0.995, 1.005)),
      },
    },
    plugins: [rules([{ y: 1 }]), whiskers('y'), pointNames],
  });
}

// Each variant is a line from one rank to the other, so lines cross where the proxy is wrong.
function rankChart(variants, title) {
  const endToEnd = variants.filter((variant) => variant.seconds != null)
    .sort((a, b) => b.gain.estimate - a.gain.estimate).slice(0, MOST_RANKED);
  if (endToEnd.length < 2) return h('p.absent', 'Fewer than two variants have both timings.');
  const alone = [...endToEnd].sort((a, b) => a.seconds - b.seconds);
  const misleading = misleadingTime(variants);
  const side = (position, ranking, figureOf) => ({
    position, reverse: true, min: 0, max: ranking.length - 1, offset: true, grid: { display: false },
    // Chart.js would give these labels at most a quarter of the width, and cut them off.
    afterFit(scale) {
      const widest = Math.max(...scale.ticks.map(({ label }) => scale.ctx.measureText(label).width));
      scale.width = Math.min(Math.max(scale.width, widest + 20), 0.44 * scale.chart.width);
    },
    ticks: {
      stepSize: 1, autoSkip: false, color: colour('text'),
      callback: (i) => `${i + 1}. ${ranking[i].variant.slice(0, 28)}  ${figureOf(ranking[i])}`,
    },
  });
  return chart('Isolated against end-to-end rank', {
    type: 'line',
    labels: [title, 'end to end'],
    datasets: endToEnd.map((variant, rank) => {
      const tone = variant.chosen ? 'accent' : misleading.includes(variant) ? 'bad' : 'plain';
      const ends = [{ x: title, y: alone.indexOf(variant) }, { x: 'end to end', y: rank }];
      return dataset(variant.variant, tone, ends, { borderWidth: tone === 'plain' ? 1 : 2.5 });
    }),
    options: {
      events: [],
      scales: {
        y: side('left', alone, (variant) => duration(variant.seconds)),
        right: side('right', endToEnd, (variant) => times(variant.gain.estimate)),
      },
    },
  });
}

// `sites` maps each name to its variants that have a gain.
function proxiesSection(sites, { occupancyTitle, timeTitle, timeRemark }) {
  const names = [...sites.keys()].filter((name) =>
    sites.get(name).filter((variant) => variant.occupancy != null || variant.seconds != null).length > 1);
  if (!names.length) return null;
  const loss = (name) => sum([misleadingOccupancy, misleadingTime],
    (find) => sum(find(sites.get(name)), ({ gain }) => 1 - gain.estimate));
  const asked = route.query.get('site');
  const picked = names.includes(asked) ? asked : names.reduce((a, b) => (loss(b) > loss(a) ? b : a));
  const tally = (find, what) => {
    const misled = names.filter((name) => find(sites.get(name)).length).length;
    return `At ${misled} of ${count(names.length, 'site')}, a variant with ${what} than the chosen one made the whole run slower.`;
  };
  const hasOccupancy = names.some((name) => sites.get(name).some((variant) => variant.occupancy != null));
  return section('proxies', 'Do the proxies mislead?',
    parameter('site', 'Site', names.map((name) => [name, loss(name) ? `${name} (misleads)` : name]), picked),
    h('div.columns',
      figure('Occupancy against end-to-end speedup', hasOccupancy && tally(misleadingOccupancy, 'more occupancy'),
        occupancyChart(sites.get(picked), occupancyTitle)),
      figure('Isolated against end-to-end rank', [tally(misleadingTime, 'a faster kernel'), ' ', timeRemark],
        rankChart(sites.get(picked), timeTitle))));
}
