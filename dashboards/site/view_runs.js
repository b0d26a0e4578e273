// The list of runs, newest first.
'use strict';

function subjectOf(run) {
  const [gate] = run.gates;
  const cells = run.cells.filter((cell) => passes(cell));
  const more = run.cells.length - 1;
  return [
    run.nightly && h('div', run.nightly.name),
    run.outcome && h('div', run.outcome.text),
    gate && h('div', `${gate.name_b} against ${gate.name_a}`),
    cells.length > 1 ? count(run.cells.length, 'cell') : [cellLabel(cells[0]), more > 0 && `, and ${count(more, 'more cell')}`],
  ];
}

function runsView() {
  const runs = [...lab.runs.values()].filter(runPasses).reverse();
  if (!runs.length) return [heading('Runs'), nothingToShow('runs', 'abba tune')];
  const kind = route.query.get('kind') ?? '';
  const kinds = distinct(nodes([runs.map((run) => run.kind), kind])).sort();
  const shown = runs.filter((run) => (kind ? run.kind === kind : !run.night && !run.bisection));
  return [
    heading('Runs', count(shown.length, 'run'),
      shown.length < runs.length && !kind && 'the runs within a night or a bisection are on its page, and under their kind'),
    parameter('kind', 'Kind', [['', 'All'], ...kinds.map((name) => [name, name])], kind),
    section(null, '', table([
      ['Run', (run) => runLink(run.id), 'tight'],
      ['Started', (run) => moment(run.started), 'tight'],
      ['Kind', (run) => run.kind],
      ['State', (run) => badge(run.state)],
      ['Of', subjectOf, 'prose'],
      ['Commit', (run) => run.git_commit && code(commitOf(run))],
      ['Verdict', (run) => distinct(nodes([run.verdict, run.outcome?.kind, run.gates.map(({ fault }) => fault)])).map(badge)],
      ['Speedup', speedup],
      ['Tokens/s', (run) => number(run.tune?.tokens_per_second, 1), 'number'],
      ['Figure', (run) => figureOf(run.tune), 'number'],
    ], shown)),
  ];
}
