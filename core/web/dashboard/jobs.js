import {get} from './api.js';
import {h, show} from './dom.js';
import {count, duration, ending, plural, size} from './format.js';
import {choices, empty, field, gap, heading, jobHref, stateBadge, table} from './parts.js';

const states = {running: ['running', 'exiting', 'suspended'], queued: ['queued'], held: ['held', 'waiting'], finished: ['finished']};
export const everyState = Object.values(states).flat();

function remark({reason, outcome, array, nodes, first_node: node}) {
  if (node && !outcome) return `on ${node}${nodes > 1 ? ` and ${count(nodes - 1)} more` : ''}`;
  const members = array && `${count(array.running)} running, ${count(array.waiting)} waiting, ${count(array.ended)} ended`;
  return [members, reason?.text, outcome && !array && ending(outcome)].filter(Boolean).join('; ');
}

const time = job => [job.elapsed == null ? '–' : duration(job.elapsed), job.walltime && h('span', {class: 'dim'}, ` / ${duration(job.walltime)}`)];

const jobTable = jobs => table([
  ['Job', job => h('a', {href: jobHref(job.id)}, job.id)],
  ['Name', job => job.name, 'clip'],
  ['Owner', job => job.owner, 'clip'],
  ['Queue', job => job.queue, 'clip'],
  ['State', job => stateBadge(job.state, job.outcome)],
  ['Cores', job => count(job.cores), 'number'],
  ['Memory', job => job.mem ? size(job.mem) : '–', 'number'],
  ['Waited', job => duration(job.waited), 'number'],
  ['Ran', time, 'number'],
  ['Remark', remark, 'rest'],
], jobs, job => job.id);

// jobList shows a page at once, and then why its jobs wait, which takes the head longer.
export function jobList(visit, filters, nothing) {
  const load = async sketch => {
    const search = {...filters(), before: visit.parameters.before, limit: 50};
    sketch?.(await get('jobs/search', search));
    return get('jobs/search', {...search, reasons: true});
  };
  const turn = (words, before, isOff) => h('button', {disabled: isOff, onclick() { visit.narrow({before}); scrollTo(0, 0); }}, words);
  return visit.live(load, ({jobs, next, unfinished}) => [
    jobs.length ? jobTable(jobs) : empty(next ? 'None among the jobs searched so far. There are older ones.' : nothing),
    (next || visit.parameters.before || unfinished > 0) && h('div', {class: 'row', 'data-key': 'pages'},
      h('span', {class: 'dim'}, unfinished > 0 && plural(unfinished, 'unfinished job')), gap(),
      (next || visit.parameters.before) && [turn('Newest', '', !visit.parameters.before), turn('Older', next, !next)]),
  ]);
}

export function jobsPage(visit) {
  const {parameters, me} = visit, firstPage = {before: ''};
  const queues = h('select', {'aria-label': 'Queue', onchange: () => visit.narrow({queue: queues.value, ...firstPage})});
  const offer = names => show(queues, [...new Set(['', ...names, parameters.queue ?? ''])].map(name =>
    h('option', {value: name, selected: name === (parameters.queue ?? ''), 'data-key': name}, name || 'All queues')));
  offer([]);
  visit.watch(() => get('overview'), overview => offer(overview.queues.map(queue => queue.name)), 60000);
  return [
    heading(me.sees_all ? 'Jobs' : 'Your jobs'),
    h('div', {class: 'row'}, field(visit, 'text', 'Search by number, name or owner', firstPage),
      choices(visit, 'state', 'State', [['', 'Unfinished'], ['running', 'Running'], ['queued', 'Queued'], ['held', 'Held'], ['finished', 'Finished']], firstPage),
      queues, me.sees_all && choices(visit, 'user', 'Owner', [['', 'Everyone'], [me.user, 'Mine']], firstPage)),
    h('section', {class: 'card'}, jobList(visit, () => ({text: parameters.text, queue: parameters.queue, user: parameters.user, state: states[parameters.state]}), 'No jobs match.')),
  ];
}
