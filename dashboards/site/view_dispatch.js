// The dispatch table: what changed since the last one, and each entry with its evidence.
'use strict';

const evidenceLink = (entry, text) => runLink(entry?.evidence?.run, text, { at: `site-${entry?.site}` });

// The tune knows a cell's own keys, which a table leaves out.
function cellOfEntry({ device, model, phase, sampling, batch, context, evidence }) {
  return lab.runs.get(evidence?.run)?.cells[0] ??
    cellOf({ model, phase, sampling, batch: batch?.tuned, context: context?.tuned }, device);
}

// A fallback serves every cell of its model.
const fallbackPasses = (entry) => passes(entry, FILTERS.filter(({ key }) => key !== 'cell'));

function tableChanges(diff) {
  if (!diff) return note('These are the first tunes of their cells, so there is no table before this one.');
  const entryOf = (row) => row.after ?? row.before;
  const changes = diff.changes.filter((row) => (row.fallback ? fallbackPasses(row) : passes(cellOfEntry(entryOf(row)))));
  const weight = ({ fields }) => 2 * fields.includes('numerics') + fields.includes('variant');
  const variants = ({ before, after }) => (before && after && before.variant !== after.variant
    ? [before.variant, ' → ', h('strong', after.variant)] : (after ?? before).variant);
  return [
    note(`Against the table of each cell’s previous tune: ${count(changes.length, 'change')}`,
      isFiltered() ? ' under these filters.' : `, and ${diff.unchanged} unchanged.`),
    table([
      ['Cell', (row) => cellLabel(row.fallback ? { ...row, name: 'fallback' } : cellOfEntry(entryOf(row))), 'cell'],
      ['Site', (row) => row.site],
      ['Variant', variants, 'prose'],
      ['Change', (row) => [row.fields.includes('numerics') && [badge('changes-bits'), ' '],
        h('span', { title: row.why }, row.fields.join(', ').replace('fingerprint', 'its code') || row.change)]],
      ['Before', (row) => evidenceLink(row.before), 'tight'],
      ['After', (row) => evidenceLink(row.after), 'tight'],
    ], changes.sort((a, b) => weight(b) - weight(a)), 12),
  ];
}

const ENTRY_COLUMNS = [
  ['Site', (entry) => entry.site],
  ['Operation', (entry) => entry.operation && muted(joined([entry.operation, entry.shape, entry.types]))],
  ['Variant', (entry) => h('strong', entry.variant), 'prose'],
  ['Numerics', (entry) => entry.numerics],
  ['Fingerprint', (entry) => entry.fingerprint && code(entry.fingerprint)],
  ['Note', ({ evidence = {} }) => joined([evidence.pinned && 'pinned', evidence.idle && 'idle',
    evidence.replaces && `in place of ${evidence.replaces}, of another class`])],
  ['Evidence', (entry) => evidenceLink(entry), 'tight'],
];

function cellEntries(cell, entries, isOpen) {
  const [{ batch, context, evidence }] = entries;
  const range = (name, { first, last }) => `${name} ${first === last ? first : `${first}–${last}`}`;
  const served = Object.entries({ batch, context }).filter(([name]) => !cell.isCommand || cell.takes.includes(name));
  return h('details.entries', { open: isOpen ? '' : null },
    h('summary', h('strong', cellTitle(cell)), ' ', muted(joined([
      cell.device, served.length > 0 && `serves ${served.map(([name, axis]) => range(name, axis)).join(', ')}`,
      evidence.speedup ? h('span', speedup(evidence), ` over ${evidence.baseline}`) : 'not measured as assembled',
      evidence.checked === false && badge('unchecked'), evidence.dirty && badge('dirty'),
    ]))),
    table(ENTRY_COLUMNS, entries));
}

// The commit in the address, or else the newest night's, or else the newest that the filters leave.
function pickTable(tables) {
  const nightly = lab.nights.findLast((night) => night.git_commit)?.git_commit;
  const matching = tables.filter(({ cells }) => cells.length);
  return tables.find(({ key }) => key === route.query.get('commit')) ??
    matching.find(({ key }) => key === nightly) ?? matching[0] ?? tables[0];
}

async function dispatchView() {
  const tables = (await load('dispatch')).tables.map((shown) => ({
    ...shown,
    key: shown.commit || (shown.table?.entries[0]?.evidence.commit ?? 'unknown'),
    cells: [...groupBy(shown.table?.entries ?? [], cellOfEntry)].filter(([cell]) => passes(cell)),
  }));
  const { table: current, warnings, diff, refusal, commit, key, cells } = pickTable(tables);
  const menu = tables.length > 1 && parameter('commit', 'Commit',
    tables.map((shown) => [shown.key, `${shortCommit(shown.key)}: ${count(shown.cells.length, 'cell')}`]), key);
  if (!current) return [heading('Dispatch table'), menu, emptyState('No table', refusal)];
  const fallbacks = current.fallbacks.filter(fallbackPasses);
  const command = `abba dispatch --allow-dirty${commit && ` --commit ${shortCommit(commit)}`}`;
  return [
    heading('Dispatch table', h('span', 'as ', code(command), ' would write it'),
      count(current.entries.length, 'entry', 'entries'), !menu && key !== 'unknown' && code(shortCommit(key))),
    menu,
    warnings.length > 0 && h('div.banner', warnings.map((text) => h('div', log(text)))),
    cells.length ? [
      section('changes', 'Changes since the last table', refusal ? note(`The previous tunes make no table: ${refusal}`) : tableChanges(diff)),
      section('entries', 'Entries', cells.map(([cell, entries], i) => cellEntries(cell, entries, i === 0)),
        fallbacks.length > 0 && h('details.entries',
          h('summary', h('strong', 'Fallbacks'), ' ', muted('outside every range')),
          table([['Model', (entry) => [entry.model, ' ', muted(entry.device)]], ...ENTRY_COLUMNS], fallbacks))),
    ] : nothingToShow('entries', 'abba tune'),
  ];
}
