import {h} from './dom.js';
import {count, duration, moment, names, plural} from './format.js';
import {card} from './parts.js';

const mostListed = 8;

function section(title, items) {
  const rest = items.length - mostListed;
  return items.length > 0 && [h('h3', {}, title), h('ul', {}, items.slice(0, mostListed).map(item => h('li', {}, item)), rest > 0 && h('li', {class: 'dim'}, `and ${count(rest)} more`))];
}

const on = nodes => nodes?.length ? `, on ${names(nodes)}` : '';

function estimateOf({estimate, now}) {
  if (!estimate.start) return `Unknown: ${estimate.unknown}`;
  return `${moment(estimate.start)} (in ${duration((estimate.start - now) / 1000)})${on(estimate.nodes?.map(plot => plot.node))}${estimate.reserved ? '. No job behind it may delay that.' : ''}`;
}

const priorityOf = ({priority, ahead}) => [
  ahead ? `Behind ${plural(ahead, 'waiting job')}` : 'No waiting job comes first',
  ...(priority.factors ?? []).filter(f => f.value).map(f => `${f.name}: ${count(f.value * f.weight)} points`),
  ...priority.starving ? ['It is starving, and comes before the jobs that are not'] : [],
];

export const whyCard = why => why.obstacles?.length > 0 && card(why.job.array ? 'Why its next member waits' : 'Why it waits', null,
  why.obstacles.map(obstacle => h('p', {class: 'lead'}, obstacle.text)),
  h('div', {class: 'columns'},
    h('div', {},
      section('Estimated start', [estimateOf(why)]),
      section('To start now', (why.suggestions ?? []).map((s, i) => (i ? 'or ' : '') + s.text)),
      section(`Priority ${count(why.priority.total)}`, priorityOf(why))),
    h('div', {},
      section('Nodes that cannot take it', (why.rejections ?? []).map(r => [h('b', {}, names(r.nodes, 3)), `: ${r.text}`])),
      section('In the way', (why.in_the_way ?? []).map(o => o.text + on(o.nodes))))));
