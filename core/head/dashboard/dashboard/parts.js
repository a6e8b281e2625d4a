import {h, show} from './dom.js';
import {hasFailed} from './format.js';

export const jobHref = id => `#/job/${encodeURIComponent(id)}`;
export const nodeHref = name => `#/node/${encodeURIComponent(name)}`;

export const heading = (title, ...beside) => h('div', {class: 'row'}, h('h1', {}, title), beside);

export const gap = () => h('span', {class: 'grow'});

export const card = (title, aside, ...content) =>
  h(
    'section',
    {class: 'card', 'data-key': title},
    h('header', {class: 'row'}, h('h2', {}, title), gap(), aside),
    content,
  );

export const empty = text => h('p', {class: 'empty'}, text);

export const badge = (text, kind = text) => h('span', {class: `badge ${kind}`}, text);

export const stateBadge = (state, outcome) => badge(state === 'finished' && hasFailed(outcome) ? 'failed' : state);

export const meter = part => h('span', {class: 'meter'}, h('i', {style: {width: `${Math.min(part || 0, 1) * 100}%`}}));

export const swatch = colour => h('i', {class: 'swatch', style: {background: colour}});

export const stat = (label, figure, note, {part, href} = {}) =>
  h(
    href ? 'a' : 'div',
    {class: 'card stat', href},
    h('span', {class: 'dim'}, label),
    h('b', {}, figure),
    part != null && meter(part),
    h('span', {class: 'dim'}, note),
  );

// facts shows pairs of a name and a value, and leaves out those whose value is empty.
export const facts = pairs =>
  h(
    'dl',
    {},
    pairs.filter(([, value]) => value).map(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]),
  );

// usage shows meters. Each row has a name, a fraction or null, and a text.
export const usage = rows =>
  h(
    'div',
    {class: 'usage'},
    rows
      .filter(Boolean)
      .map(([name, part, words]) => [
        h('span', {class: 'dim'}, name),
        part == null ? h('span') : meter(part),
        h('span', {class: 'number'}, words),
      ]),
  );

// table shows rows. Each column has a title, a function from a row to its cell, and perhaps a class.
export function table(columns, rows, keyOf) {
  const cell = (content, kind) =>
    h(
      'td',
      {class: kind, title: (kind === 'clip' || kind === 'rest') && typeof content === 'string' && content},
      content,
    );
  return h(
    'div',
    {class: 'scroll'},
    h(
      'table',
      {},
      h(
        'thead',
        {},
        h(
          'tr',
          {},
          columns.map(([title, , kind]) => h('th', {class: kind, scope: 'col'}, title)),
        ),
      ),
      h(
        'tbody',
        {},
        rows.map(row =>
          h(
            'tr',
            {'data-key': keyOf(row)},
            columns.map(([, content, kind]) => cell(content(row), kind)),
          ),
        ),
      ),
    ),
  );
}

// choices shows buttons that set one filter of the page. Each option is a value and its label.
export function choices(ctx, name, label, options, more = {}) {
  const group = h('div', {class: 'choices', role: 'group', 'aria-label': label});
  const draw = () =>
    show(
      group,
      options.map(([value, words]) =>
        h(
          'button',
          {
            'aria-pressed': String((ctx.parameters[name] ?? '') === value),
            onclick() {
              ctx.setFilters({[name]: value, ...more});
              draw();
            },
          },
          words,
        ),
      ),
    );
  draw();
  return group;
}

// field shows a search box that sets one filter of the page, after a pause in the typing.
export function field(ctx, name, label, more = {}) {
  let timer;
  const input = h('input', {
    type: 'search',
    placeholder: label,
    'aria-label': label,
    value: ctx.parameters[name],
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(() => input.isConnected && ctx.setFilters({[name]: input.value.trim(), ...more}), 200);
    },
  });
  return input;
}
