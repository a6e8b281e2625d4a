import {get} from './api.js';
import {h} from './dom.js';
import {count, moment, names, plural} from './format.js';
import {badge, card, empty, heading, table} from './parts.js';

const findingsListed = 50;

const auditCard = ({findings, jobs, allocations, nodes}) =>
  card(
    'Audit',
    findings.length ? badge(plural(findings.length, 'finding'), 'bad') : badge('consistent', 'good'),
    findings.length
      ? h(
          'ul',
          {},
          findings.slice(0, findingsListed).map(finding => h('li', {}, finding)),
          findings.length > findingsListed && h('li', {}, h('code', {}, 'purser audit'), ' lists the rest'),
        )
      : h(
          'p',
          {},
          `No inconsistency found in ${plural(jobs, 'job')}, ${plural(allocations, 'allocation')} ` +
            `and ${plural(nodes, 'node')}.`,
        ),
  );

function hooksCard({handlers, error, loaded, outdated_nodes: outdated}) {
  const milliseconds = nanoseconds => `${count(nanoseconds / 1e6)} ms`;
  const failing = handlers.filter(handler => handler.errors).length;
  const verdict = error
    ? badge('not loaded', 'bad')
    : failing
      ? badge(`${failing} with errors`, 'warn')
      : badge('no errors', 'good');
  return card(
    'Hooks',
    [h('span', {class: 'dim'}, `since ${moment(loaded)}`), verdict],
    h(
      'div',
      {class: 'stack'},
      error && h('p', {class: 'problem'}, `The hook files do not load, so the last good ones are used: ${error}`),
      outdated &&
        h('p', {class: 'warn'}, `These nodes lack the current hooks: ${names(outdated.map(entry => entry.node))}`),
      !handlers.length
        ? empty('There are no hooks.')
        : table(
            [
              ['Event', handler => handler.event],
              ['File and line', handler => handler.place],
              ['Calls', handler => count(handler.calls), 'number'],
              ['Mean', handler => (handler.calls ? milliseconds(handler.time_ns / handler.calls) : '–'), 'number'],
              ['Longest', handler => (handler.calls ? milliseconds(handler.longest_ns) : '–'), 'number'],
              ['Errors', handler => h('span', {class: handler.errors > 0 && 'bad'}, count(handler.errors)), 'number'],
              [
                'Last error',
                handler => handler.last_error && `${moment(handler.error_at)}: ${handler.last_error}`,
                'wrap',
              ],
            ],
            handlers,
            handler => `${handlers.indexOf(handler)}`,
          ),
    ),
  );
}

function headsCard(heads) {
  const leader = heads.find(head => head.role === 'leader') ?? heads[0];
  const up = heads.filter(head => head.up).length;
  const remark = head =>
    head.up &&
    [
      head.trouble,
      !head.complete && 'it is still copying the job history',
      JSON.stringify(head.policy) !== JSON.stringify(leader.policy) && 'its settings differ from the leader’s',
      head.files_differ && 'its files differ from the cluster’s policy',
    ]
      .filter(Boolean)
      .join('; ');
  return card(
    'Heads',
    badge(`${up} of ${heads.length} up`, up === heads.length ? 'good' : 'bad'),
    table(
      [
        ['Head', head => head.name],
        ['State', head => (head.up ? badge(head.role, 'good') : badge('down'))],
        ['Address', head => head.address || '–'],
        ['Log', head => (head.up ? count(head.index) : '–'), 'number'],
        ['Version', head => head.version],
        ['Remark', remark, 'wrap'],
      ],
      heads,
      head => head.name,
    ),
  );
}

export const healthPage = ctx => [
  heading('Health'),
  ctx.me.operator
    ? [ctx.live(() => get('audit'), auditCard, 10000), ctx.live(() => get('hooks'), hooksCard)]
    : h('p', {class: 'dim'}, 'Operators also see the audit and the hooks here.'),
  ctx.live(() => get('heads'), headsCard),
];
