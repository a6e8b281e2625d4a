import {h} from './dom.js';
import {count, duration, moment, names, plural} from './format.js';
import {card} from './parts.js';

const maxListed = 8;

function section(title, items) {
  const rest = items.length - maxListed;
  return (
    items.length > 0 && [
      h('h3', {}, title),
      h(
        'ul',
        {},
        items.slice(0, maxListed).map(item => h('li', {}, item)),
        rest > 0 && h('li', {class: 'dim'}, `and ${count(rest)} more`),
      ),
    ]
  );
}

const on = nodes => (nodes?.length ? `, on ${names(nodes)}` : '');

function estimateOf({estimate, now}) {
  if (!estimate.start) return `Unknown: ${estimate.unknown}`;
  const when = `${moment(estimate.start)} (in ${duration((estimate.start - now) / 1000)})`;
  const where = on(estimate.nodes?.map(reserved => reserved.node));
  return when + where + (estimate.reserved ? '. The nodes are reserved for it.' : '');
}

const priorityOf = ({priority, ahead}) => [
  ahead ? `It is behind ${plural(ahead, 'waiting job')}` : 'It is first in the queue order',
  ...(priority.factors ?? []).filter(f => f.value).map(f => `${f.name}: ${count(f.value * f.weight)} points`),
  ...(priority.starving ? ['It is starving (it has waited too long), so it is ahead of the jobs that are not'] : []),
];

export const whyCard = why =>
  why.obstacles?.length > 0 &&
  card(
    why.job.array ? 'Why its next subjob waits' : 'Why it waits',
    null,
    why.obstacles.map(obstacle => h('p', {class: 'lead'}, obstacle.text)),
    h(
      'div',
      {class: 'columns'},
      h(
        'div',
        {},
        section('Estimated start', [estimateOf(why)]),
        section(
          'To start now',
          (why.suggestions ?? []).map((s, i) => (i ? 'or ' : '') + s.text),
        ),
        section(`Priority ${count(why.priority.total)}`, priorityOf(why)),
      ),
      h(
        'div',
        {},
        section(
          'Nodes that cannot run it now',
          (why.rejections ?? []).map(r => [h('b', {}, names(r.nodes, 3)), `: ${r.text}`]),
        ),
        section(
          'In the way',
          (why.in_the_way ?? []).map(o => o.text + on(o.nodes)),
        ),
      ),
    ),
  );
