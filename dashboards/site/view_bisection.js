// A bisection: its outcome, each commit that it measured against the good one, and its checks.
'use strict';

const stepStatus = (step) => (step.state === 'complete' ? step.conclusion ?? step.verdict : 'skipped');

function stepsForest(title, steps) {
  return forest(title, [
    ['Commit', (step) => [code(shortCommit(step.commit_b)), ' ', step.subject], 'cell'],
    ['Against', (step) => code(shortCommit(step.commit_a)), 'tight'],
    ['Cell', (step) => step.cell, 'cell'],
    ['Measured', speedup],
    ['Result', (step) => badge(stepStatus(step))],
    ['Bits', (step) => exactness(step.bit_exact), 'tight'],
    ['Replicates', (step) => step.replicates, 'number'],
    ['Why', (step) => log(step.error), 'prose'],
    ['Evidence', (step) => runLink(step.run), 'tight'],
  ], steps, (step) => ({ ...step.speedup, status: stepStatus(step) }));
}

function bisectionView(run, { report }) {
  const inOrder = [...report.steps].sort((a, b) => a.position_b - b.position_b);
  const checks = inOrder.filter(({ role }) => role === 'check');
  return [
    tiles(
      ['Outcome', badge(report.outcome)],
      ['Culprit', report.culprits.length > 0 && joined(report.culprits.map((commit) => code(shortCommit(commit))), ', ')],
      ['Range', commitRange(report.good, report.bad), count(report.commits, 'commit')]),
    report.message && h('div.banner', report.message),
    section('commits', 'The commits that were measured, oldest first',
      note('Each got only the runs that tell “as good” from “as bad”. Bars are 99% intervals.'),
      stepsForest('Speedup', inOrder.filter(({ role }) => role !== 'check'))),
    checks.length > 0 && section('checks', 'Checks on fresh samples', stepsForest('Speedup', checks)),
  ];
}
