// Building blocks of the pages. Strings only ever become text nodes, so users' text is never markup.
'use strict';

const PAGE_ROWS = 50;

const nodes = (children) => [children].flat(Infinity).filter((child) => child || child === 0);

// h('td.number', {title: 'x'}, child, ...). The attributes are optional, and null, false and ''
// are no children.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith('on')) element[name] = value;
      else if (value != null) element.setAttribute(name, value);
    }
  }
  element.append(...nodes(children));
  return element;
}

const muted = (...children) => h('span.muted', children);
const strong = (text) => text && h('strong', text);
const note = (...children) => h('p.note', children);
const code = (text) => h('code', String(text));
const joined = (items, between = ' · ') => nodes(items).map((item, i) => [i ? between : '', item]);

function section(id, title, ...children) {
  return h('section', { id }, h('h2', title), children);
}

function heading(title, ...facts) {
  document.title = `${title} · abba`;
  return [h('h1', title), h('p.facts', joined(facts))];
}

function emptyState(title, ...advice) {
  return h('div.empty', h('h2', title), h('p', advice));
}

// Headline figures, each [label, value, remark]. One without a value is left out.
function tiles(...figures) {
  return h('div.tiles', figures.filter(([, value]) => value).map(([label, value, remark]) =>
    h('div.tile', h('div.muted', label), h('div.value', value), h('div.muted', remark))));
}

// Text that may be a whole log: the first line, and the rest on request.
function log(text) {
  if (!text) return null;
  const start = text.split('\n', 1)[0].slice(0, 240);
  return start === text ? text : h('details', h('summary', `${start} …`), h('pre', text));
}

// A column is [title, row => content, class]. Those that are empty throughout are left out.
function tableParts(columns, rows) {
  const shown = columns.filter(([, content]) => rows.some((row) => nodes(content(row)).length));
  const cell = (tag, style, ...children) => h(style ? `${tag}.${style}` : tag, ...children);
  return {
    head: h('tr', shown.map(([title, , style]) => cell('th', style, { scope: 'col' }, title))),
    line: (row) => h('tr', shown.map(([, content, style]) => cell('td', style, [content(row)]))),
  };
}

function table(columns, rows, firstRows = PAGE_ROWS) {
  if (!rows.length) return null;
  const { head, line } = tableParts(columns, rows);
  const body = h('tbody');
  const more = h('button.more', { type: 'button', onclick: () => extend(4 * PAGE_ROWS) });
  function extend(count) {
    body.append(...rows.slice(body.rows.length, body.rows.length + count).map(line));
    more.hidden = body.rows.length === rows.length;
    more.textContent = `Show more (${rows.length - body.rows.length} left)`;
  }
  extend(firstRows);
  return h('div.table', h('table', h('thead', head), body), more);
}

// Choices are [value, label].
function select(id, label, choices, value, onPick) {
  const menu = h('select', { id, onchange: () => onPick(menu.value) },
    choices.map(([choice, text]) => h('option', { value: choice }, text)));
  menu.value = value;
  return h('label', muted(label), menu);
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (groups.has(name)) groups.get(name).push(item);
    else groups.set(name, [item]);
  }
  return groups;
}

const distinct = (items) => [...new Set(items)];
const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);
const inNaturalOrder = new Intl.Collator('en', { numeric: true }).compare;
