// What changed from one tune of a cell to the next.
'use strict';

const SURROUNDINGS = ['driver', 'compiler', 'threads'];

function surroundingChanges({ previous, ...tune }) {
  return SURROUNDINGS.filter((key) => previous && previous[key] !== tune[key])
    .map((key) => ({ key, text: `${key} ${previous[key] ?? 'unknown'} → ${tune[key] ?? 'unknown'}` }));
}

// The devices that had stopped running this workload when this one began.
function earlierDevices(cell) {
  return lab.cells.filter((other) => other.model === cell.model && other.name === cell.name &&
    other.tunes.at(-1)?.run.started < cell.tunes[0].run.started);
}

// Unpaired speeds can say only what else changed at the same time.
function suspectsOf(tune) {
  const { run, previous } = tune;
  const suspects = nodes([
    surroundingChanges(tune).map(({ key }) => key),
    previous.run.host !== run.host && 'host',
    (previous.run.git_commit !== run.git_commit || run.dirty || previous.run.dirty) && 'code',
    tune.changedChoices.length > 0 && 'plan',
  ]);
  return suspects.length ? `changed with it: ${suspects.join(', ')}` : 'nothing recorded changed with it';
}

const choiceText = ({ site, was, now }) => `${site}: ${was} → ${now}`;
const bitsChanged = ({ previous, bits }) => Boolean(bits && previous?.bits && bits !== previous.bits);

// Each is {source, what, text, mark, evidence}. The source is 'surroundings', 'paired', 'unpaired' or
// 'output'. Those with a `mark` are drawn on the history's charts.
function changesAt(tune) {
  const changes = [];
  const add = (source, what, text, mark, evidence = tune.run.id) =>
    changes.push({ tune, source, what, text, mark, evidence });

  for (const other of tune.previous ? [] : earlierDevices(tune.cell)) {
    add('surroundings', 'device', `${other.device} → ${tune.cell.device}`, 'device');
  }
  for (const { key, text } of surroundingChanges(tune)) add('surroundings', key, text, key);
  const [before, night] = [tune.previous?.nightCell?.night, tune.nightCell?.night];
  const pin = ({ reference, reference_commit }) => shortCommit(reference_commit) ?? reference ?? 'none';
  if (before && night && pin(before) !== pin(night)) {
    add('surroundings', 'reference', `${pin(before)} → ${pin(night)}`, 'reference');
  }

  const pair = tune.nightCell?.pairs['last-night'];
  if (['faster', 'slower'].includes(pair?.verdict)) {
    add('paired', pair.verdict, [speedup(pair), ' against the night before'], change(pair.speedup), pair.run_id);
  }
  if (tune.shift) {
    add('unpaired', 'shift', `${change(tune.shift)} in the stored speed; ${suspectsOf(tune)}`, change(tune.shift));
  }
  if (bitsChanged(tune)) add('output', 'changed-bits', 'the logits’ hash differs from the previous tune’s');
  if (tune.changedChoices.length) add('output', 'changed-choice', tune.changedChoices.map(choiceText).join('; '));
  return changes;
}
