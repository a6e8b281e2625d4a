import {get, post} from './api.js';
import {ask, attempt} from './dialogs.js';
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

const awayCard = nodes => nodes.length > 0 && card('Down or offline', nodes.length === awayListed && h('span', {class: 'dim'}, `the first ${awayListed}`), table([
  ['Node', node => h('a', {href: nodeHref(node.name)}, node.name)],
  ['State', node => badge(conditionOf(node))],
  ['Jobs', node => count(node.jobs?.length), 'number'],
  ['Last heard', node => node.heard ? moment(node.heard) : '–'],
  ['Note', node => node.note ?? node.ailment, 'rest'],
], nodes, node => node.name));

export function nodesPage(visit) {
  const map = nodeMap(visit, 480), legend = h('div', {class: 'row legend'}), {parameters} = visit;
  visit.watch(() => get('nodes/map'), all => {
    const named = all.filter(node => node.name.includes(parameters.text?.toLowerCase() ?? ''));
    show(legend, mapLegend(named));
    map.plot(named.filter(node => !parameters.condition || node.condition === parameters.condition));
  });
  return [
    heading('Nodes'),
    h('div', {class: 'row'}, field(visit, 'text', 'Search by name'),
      choices(visit, 'condition', 'State', [['', 'All'], ['free', 'Free'], ['busy', 'Busy'], ['full', 'Full'], ['offline', 'Offline'], ['down', 'Down']])),
    card('Map', legend, map.element),
    visit.live(() => get('nodes', {condition: ['down', 'offline'], limit: awayListed}), awayCard),
  ];
}

function drainButton(visit, node) {
  const set = (op, note, done) => attempt(visit, () => post('settings', {verb: 'set', kind: 'node', names: [node.name],
    edits: [{attribute: 'state', op, value: 'offline'}, {attribute: 'note', op: '=', value: note}]}), `${node.name} ${done}.`);
  const drain = async () => {
    const note = h('input', {value: node.note});
    if (await ask(`Drain ${node.name}?`, [h('p', {}, 'Its jobs run on, and it takes no new ones.'), h('label', {}, 'Note', note)], 'Drain')) await set('+=', note.value, 'takes no new jobs');
  };
  return node.offline ? h('button', {onclick: () => set('-=', '', 'is back in service')}, 'Return to service') : h('button', {onclick: drain}, 'Drain');
}

function load(node) {
  const amount = (list, name) => list?.find(value => value.name === name)?.amount, {telemetry = {}, hardware} = node;
  const booked = (label, name, detected, format) => {
    const all = amount(node.resources_available, name) ?? detected, used = amount(node.resources_assigned, name) ?? 0;
    return all > 0 && [label, used / all, `${format(used)} of ${format(all)}`];
  };
  const memory = node.connected && telemetry.memory;
  return usage([
    booked('Cores booked', 'ncpus', hardware.cores, count), booked('Memory booked', 'mem', hardware.mem, size), booked('GPUs booked', 'ngpus', hardware.gpus, count),
    node.connected && telemetry.load != null && ['Load', telemetry.load / telemetry.cpus, `${count(telemetry.load)} on ${count(telemetry.cpus)} CPUs`],
    memory && ['Memory in use', 1 - memory.available / memory.total, `${size(memory.total - memory.available)} of ${size(memory.total)}`],
  ]);
}

const about = node => facts([
  ['Note', node.note], ['Health', node.ailment], ['Reboot', node.reboot && `asked for by ${node.reboot.by}`], ['Properties', node.properties?.join(', ')], ['Queue', node.queue],
  ['Resources', node.resources_available?.map(value => `${value.name}=${value.text}`).join(', ')], ['Reservations', node.reservations?.join(', ')],
  ['Fenced jobs', node.jobs?.filter(job => job.fenced).map(job => job.id).join(', ')],
  ['System', node.telemetry?.uname], ['Agent', node.telemetry?.version], ['Last heard', node.heard ? moment(node.heard) : 'not since this head began to lead'],
]);

export const nodePage = (visit, name) => [
  visit.live(() => get('nodes', {name}), ([node]) => [
    heading(node.name, badge(conditionOf(node)), gap(), visit.me.operator && drainButton(visit, node)),
    h('div', {class: 'columns'}, card('Load', null, load(node)), card('Details', null, about(node))),
  ]),
  card(visit.me.sees_all ? 'Jobs' : 'Your jobs', null, jobList(visit, () => ({node: name}), 'None run here.')),
];
