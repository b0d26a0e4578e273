// What the pages of all runs share. The part between comes from the view of the run's kind.
'use strict';

function stateBanner(run) {
  if (run.state === 'complete') return null;
  const what = run.state === 'running' ? 'It was still going when this report was written.' : 'It did not finish.';
  const resumable = (run.kind === 'tune' || (run.kind === 'bisect' && !run.night)) && run.state !== 'running';
  return h('div.banner', badge(run.state), ' ',
    run.nightly && run.state === 'failed' ? 'Not every cell was measured.' : [what, ' What follows is what it had measured.'],
    resumable && [' ', code(`abba ${run.kind} --resume ${run.id}`), ' continues it.'],
    run.error && h('div', log(run.error)));
}

function detailsSection(run, head) {
  const isSet = (value) => value != null && value !== false && value.length !== 0;
  const pairs = (object) => table([
    ['Name', ([name]) => name, 'tight'],
    ['Value', ([, value]) => (typeof value === 'string' ? value : JSON.stringify(value)), 'prose'],
  ], Object.entries(object ?? {}).filter(([, value]) => isSet(value)));
  const { worker, finished, abba_version, environment, settings } = head;
  return h('details', h('summary', 'Environment and settings'), h('div.columns',
    pairs({ ...environment, worker, host: run.host, finished, abba_version }), pairs(settings)));
}

async function runView(id) {
  const run = lab.runs.get(Number(id));
  if (!run) return [heading('No such run'), emptyState(`This report has no run ${id}`, link('runs', {}, 'All runs'))];
  const data = await loadRun(run.id);
  const views = new Map([
    ['tune', ['Tune', tuneView]],
    ['compare', ['Comparison', comparisonView]],
    ['bisect', ['Bisection', bisectionView]],
    ['nightly', ['Night', nightView]],
    ['profile', ['Profile', profileView]],
    ['calibrate', ['Calibration', calibrationView]],
    ['verify', ['Verification', checksView]],
    ['import', ['Import', importView]],
    ['bench', ['Benchmarks', benchmarksView]],
  ]);
  const [name, view] = views.get(run.kind) ?? [run.kind, () => note(code(`abba show ${run.id}`), ' prints this run.')];
  const [head] = data.heads;
  data.head = { ...head, environment: JSON.parse(head.environment), settings: JSON.parse(head.settings) };
  const cell = run.cells.length === 1 && !run.nightly ? run.cells[0] : null;
  const subject = run.nightly?.name ?? (run.gates.length ? `${run.gates[0].name_b} against ${run.gates[0].name_a}` : cell && (cellTitle(cell) || head.worker));
  return [
    heading(subject ? `${name}: ${subject}` : name, `run ${run.id}`, moment(run.started), cell?.device,
      run.git_commit && code(commitOf(run)), cell?.seeded ? 'seeded random weights' : null,
      runLink(run.night, 'its night'), runLink(run.bisection, 'its bisection'),
      cell?.tunes.length > 0 && link('history', filtersOf(cell), 'history')),
    stateBanner(run),
    await view(run, data),
    detailsSection(run, data.head),
  ];
}
