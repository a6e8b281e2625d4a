import {get} from './api.js';
import {h, show} from './dom.js';
import {count, duration, ending, plural, size} from './format.js';
import {choices, empty, field, gap, heading, jobHref, stateBadge, table} from './parts.js';

const states = {
  running: ['running', 'exiting', 'suspended'],
  queued: ['queued'],
  held: ['held', 'waiting'],
  finished: ['finished'],
};
export const everyState = Object.values(states).flat();

function remark({reason, outcome, array, nodes, first_node: node}) {
  if (node && !outcome) return `on ${node}${nodes > 1 ? ` and ${count(nodes - 1)} more` : ''}`;
  const members =
    array && `${count(array.running)} running, ${count(array.waiting)} waiting, ${count(array.ended)} ended`;
  return [members, reason?.text, outcome && !array && ending(outcome)].filter(Boolean).join('; ');
}

const time = job => [
  job.elapsed == null ? '–' : duration(job.elapsed),
  job.walltime && h('span', {class: 'dim'}, ` / ${duration(job.walltime)}`),
];

const jobTable = jobs =>
  table(
    [
      ['Job', job => h('a', {href: jobHref(job.id)}, job.id)],
      ['Name', job => job.name, 'clip'],
      ['Owner', job => job.owner, 'clip'],
      ['Queue', job => job.queue, 'clip'],
      ['State', job => stateBadge(job.state, job.outcome)],
      ['Cores', job => count(job.cores), 'number'],
      ['Memory', job => (job.mem ? size(job.mem) : '–'), 'number'],
      ['Waited', job => duration(job.waited), 'number'],
      ['Ran', time, 'number'],
      ['Remark', remark, 'rest'],
    ],
    jobs,
    job => job.id,
  );

// jobList shows a page of jobs at once, and then adds why they wait, which takes the head longer.
export function jobList(ctx, filters, nothing) {
  const load = async preview => {
    const search = {...filters(), before: ctx.parameters.before, limit: 50};
    preview?.(await get('jobs/search', search));
    return get('jobs/search', {...search, reasons: true});
  };
  const pageButton = (words, before, isOff) =>
    h(
      'button',
      {
        disabled: isOff,
        onclick() {
          ctx.setFilters({before});
          scrollTo(0, 0);
        },
      },
      words,
    );
  return ctx.live(load, ({jobs, next, unfinished}) => [
    jobs.length ? jobTable(jobs) : empty(next ? 'None among the jobs searched so far. There are older ones.' : nothing),
    (next || ctx.parameters.before || unfinished > 0) &&
      h(
        'div',
        {class: 'row', 'data-key': 'pages'},
        h('span', {class: 'dim'}, unfinished > 0 && plural(unfinished, 'unfinished job')),
        gap(),
        (next || ctx.parameters.before) && [
          pageButton('Newest', '', !ctx.parameters.before),
          pageButton('Older', next, !next),
        ],
      ),
  ]);
}

export function jobsPage(ctx) {
  const {parameters, me} = ctx;
  const firstPage = {before: ''};
  const queues = h('select', {
    'aria-label': 'Queue',
    onchange: () => ctx.setFilters({queue: queues.value, ...firstPage}),
  });
  const showQueues = names =>
    show(
      queues,
      [...new Set(['', ...names, parameters.queue ?? ''])].map(name =>
        h('option', {value: name, selected: name === (parameters.queue ?? ''), 'data-key': name}, name || 'All queues'),
      ),
    );
  showQueues([]);
  ctx.watch(
    () => get('overview'),
    overview => showQueues(overview.queues.map(queue => queue.name)),
    60000,
  );
  return [
    heading(me.sees_all ? 'Jobs' : 'Your jobs'),
    h(
      'div',
      {class: 'row'},
      field(ctx, 'text', 'Search by number, name or owner', firstPage),
      choices(
        ctx,
        'state',
        'State',
        [
          ['', 'Unfinished'],
          ['running', 'Running'],
          ['queued', 'Queued'],
          ['held', 'Held'],
          ['finished', 'Finished'],
        ],
        firstPage,
      ),
      queues,
      me.sees_all &&
        choices(
          ctx,
          'user',
          'Owner',
          [
            ['', 'Everyone'],
            [me.user, 'Mine'],
          ],
          firstPage,
        ),
    ),
    h(
      'section',
      {class: 'card'},
      jobList(
        ctx,
        () => ({
          text: parameters.text,
          queue: parameters.queue,
          user: parameters.user,
          state: states[parameters.state],
        }),
        'No jobs match.',
      ),
    ),
  ];
}
