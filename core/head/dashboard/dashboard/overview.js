import {get, queryOf} from './api.js';
import {h, show} from './dom.js';
import {count, percent, plural, size} from './format.js';
import {mapLegend, nodeMap} from './map.js';
import {badge, card, stat, table} from './parts.js';
import {plotUse, useChart} from './trends.js';

function stats({jobs, capacity, usable, assigned, fenced, nodes}) {
  const use = (label, key, format) => {
    const part = capacity[key] ? (assigned[key] ?? 0) / capacity[key] : 0;
    return stat(
      label,
      percent(part),
      `${format(assigned[key])} of ${format(capacity[key])}${fenced[key] ? `, ${format(fenced[key])} fenced` : ''}`,
      {part},
    );
  };
  const up = nodes.free + nodes.busy + nodes.full;
  const away = [
    ['down', 'bad'],
    ['offline', 'warn'],
  ].filter(([condition]) => nodes[condition]);
  return [
    stat('Running jobs', count(jobs.running + jobs.exiting), `on ${plural(nodes.busy + nodes.full, 'node')}`, {
      href: '#/jobs?state=running',
    }),
    stat('Queued jobs', count(jobs.queued), `and ${count(jobs.held + jobs.waiting)} held or deferred`, {
      href: '#/jobs?state=queued',
    }),
    stat(
      'Nodes up',
      count(up),
      away.length
        ? away.map(([condition, kind], i) => [
            i > 0 && ', ',
            h('span', {class: kind}, `${count(nodes[condition])} ${condition}`),
          ])
        : `with ${count(usable.cores)} cores`,
      {href: '#/nodes'},
    ),
    use('Cores in use', 'cores', count),
    capacity.mem > 0 && use('Memory allocated', 'mem', size),
    capacity.gpus > 0 && use('GPUs in use', 'gpus', count),
  ];
}

const queueTable = queues =>
  table(
    [
      ['Queue', q => h('a', {href: `#/jobs${queryOf({queue: q.name})}`}, q.name)],
      [
        '',
        q => [
          q.reserved ? badge('reservation') : !q.started && badge('stopped', 'warn'),
          ' ',
          !q.enabled && badge('closed', 'warn'),
        ],
        'wrap',
      ],
      ['Running', q => count(q.jobs.running + q.jobs.exiting), 'number'],
      ['Queued', q => count(q.jobs.queued), 'number'],
      ['Held', q => count(q.jobs.held + q.jobs.waiting), 'number'],
      ['Cores', q => count(q.cores), 'number'],
    ],
    queues.toSorted((a, b) => Boolean(a.reserved) - Boolean(b.reserved)),
    q => q.name,
  );

export function overviewPage(ctx) {
  const warning = h('p', {class: 'problem', hidden: true}, 'Scheduling is off, so no job starts.');
  const figures = h('div', {class: 'stats'});
  const queues = h('div');
  const legend = h('div', {class: 'row legend'});
  const map = nodeMap(ctx, 260);
  const use = useChart(ctx);
  ctx.watch(
    () => get('overview'),
    overview => {
      warning.hidden = overview.scheduling;
      show(figures, stats(overview));
      show(queues, queueTable(overview.queues));
    },
  );
  ctx.watch(
    () => get('nodes/map'),
    nodes => {
      map.plot(nodes);
      show(legend, mapLegend(nodes));
    },
  );
  ctx.watch(
    () => get('trends', {hours: 4}),
    trends => plotUse(use, trends),
    10000,
  );
  return [
    h('h1', {class: 'skip'}, 'Overview'),
    warning,
    figures,
    card('Nodes', legend, map.element),
    h(
      'div',
      {class: 'columns'},
      card('Utilisation', h('a', {href: '#/trends'}, 'All trends'), use.element),
      card('Queues', null, queues),
    ),
  ];
}
