import {get, post} from './api.js';
import {showDialog, applyChange} from './dialogs.js';
import {h, show} from './dom.js';
import {count, moment, size} from './format.js';
import {jobList} from './jobs.js';
import {mapLegend, nodeMap} from './map.js';
import {badge, card, choices, facts, field, gap, heading, nodeHref, table, usage} from './parts.js';

const awayListed = 50;

function conditionOf(node) {
  if (!node.up) return 'down';
  return node.offline ? 'offline' : node.full ? 'full' : node.jobs?.some(job => !job.fenced) ? 'busy' : 'free';
}

const awayCard = nodes =>
  nodes.length > 0 &&
  card(
    'Down or offline',
    nodes.length === awayListed && h('span', {class: 'dim'}, `the first ${awayListed}`),
    table(
      [
        ['Node', node => h('a', {href: nodeHref(node.name)}, node.name)],
        ['State', node => badge(conditionOf(node))],
        ['Jobs', node => count(node.jobs?.length), 'number'],
        ['Last report', node => (node.heard ? moment(node.heard) : '–')],
        ['Note', node => node.note ?? node.ailment, 'rest'],
      ],
      nodes,
      node => node.name,
    ),
  );

export function nodesPage(ctx) {
  const map = nodeMap(ctx, 480);
  const legend = h('div', {class: 'row legend'});
  const {parameters} = ctx;
  ctx.watch(
    () => get('nodes/map'),
    all => {
      const named = all.filter(node => node.name.includes(parameters.text?.toLowerCase() ?? ''));
      show(legend, mapLegend(named));
      map.plot(named.filter(node => !parameters.condition || node.condition === parameters.condition));
    },
  );
  return [
    heading('Nodes'),
    h(
      'div',
      {class: 'row'},
      field(ctx, 'text', 'Search by name'),
      choices(ctx, 'condition', 'State', [
        ['', 'All'],
        ['free', 'Free'],
        ['busy', 'Busy'],
        ['full', 'Full'],
        ['offline', 'Offline'],
        ['down', 'Down'],
      ]),
    ),
    card('Map', legend, map.element),
    ctx.live(() => get('nodes', {condition: ['down', 'offline'], limit: awayListed}), awayCard),
  ];
}

function drainButton(ctx, node) {
  const set = (op, note, done) =>
    applyChange(
      ctx,
      () =>
        post('settings', {
          verb: 'set',
          kind: 'node',
          names: [node.name],
          edits: [
            {attribute: 'state', op, value: 'offline'},
            {attribute: 'note', op: '=', value: note},
          ],
        }),
      `${node.name} ${done}.`,
    );
  const drain = async () => {
    const note = h('input', {value: node.note});
    if (
      await showDialog(
        `Drain ${node.name}?`,
        [h('p', {}, 'Running jobs continue, and no new jobs start on this node.'), h('label', {}, 'Note', note)],
        'Drain',
      )
    )
      await set('+=', note.value, 'takes no new jobs');
  };
  return node.offline
    ? h('button', {onclick: () => set('-=', '', 'is back in service')}, 'Return to service')
    : h('button', {onclick: drain}, 'Drain');
}

function load(node) {
  const amount = (list, name) => list?.find(value => value.name === name)?.amount;
  const {telemetry = {}, hardware} = node;
  const allocated = (label, name, detected, format) => {
    const all = amount(node.resources_available, name) ?? detected;
    const used = amount(node.resources_assigned, name) ?? 0;
    return all > 0 && [label, used / all, `${format(used)} of ${format(all)}`];
  };
  const memory = node.connected && telemetry.memory;
  return usage([
    allocated('Cores allocated', 'ncpus', hardware.cores, count),
    allocated('Memory allocated', 'mem', hardware.mem, size),
    allocated('GPUs allocated', 'ngpus', hardware.gpus, count),
    node.connected &&
      telemetry.load != null && [
        'Load',
        telemetry.load / telemetry.cpus,
        `${count(telemetry.load)} on ${count(telemetry.cpus)} CPUs`,
      ],
    memory && [
      'Memory in use',
      1 - memory.available / memory.total,
      `${size(memory.total - memory.available)} of ${size(memory.total)}`,
    ],
  ]);
}

const about = node =>
  facts([
    ['Note', node.note],
    ['Health', node.ailment],
    ['Reboot', node.reboot && `requested by ${node.reboot.by}`],
    ['Properties', node.properties?.join(', ')],
    ['Queue', node.queue],
    ['Resources', node.resources_available?.map(value => `${value.name}=${value.text}`).join(', ')],
    ['Reservations', node.reservations?.join(', ')],
    [
      'Fenced jobs',
      node.jobs
        ?.filter(job => job.fenced)
        .map(job => job.id)
        .join(', '),
    ],
    ['System', node.telemetry?.uname],
    ['Agent', node.telemetry?.version],
    ['Last report', node.heard ? moment(node.heard) : 'not since this head became the leader'],
  ]);

export const nodePage = (ctx, name) => [
  ctx.live(
    () => get('nodes', {name}),
    ([node]) => [
      heading(node.name, badge(conditionOf(node)), gap(), ctx.me.operator && drainButton(ctx, node)),
      h('div', {class: 'columns'}, card('Load', null, load(node)), card('Details', null, about(node))),
    ],
  ),
  card(
    ctx.me.sees_all ? 'Jobs' : 'Your jobs',
    null,
    jobList(ctx, () => ({node: name}), 'No jobs are running here.'),
  ),
];
