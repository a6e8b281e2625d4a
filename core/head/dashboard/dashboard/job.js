import {post} from './api.js';
import {showDialog, applyChange} from './dialogs.js';
import {h, show} from './dom.js';
import {count, duration, ending, moment, names, percent, plural, size} from './format.js';
import {everyState, jobList} from './jobs.js';
import {card, empty, facts, gap, heading, nodeHref, stateBadge, usage} from './parts.js';
import {whyCard} from './why.js';

const nodesShown = 24;

function actions(ctx, job) {
  const {me} = ctx;
  if (job.state === 'finished' || (!me.operator && me.user !== job.owner)) return null;
  const control = (action, done, more) =>
    applyChange(
      ctx,
      async () => {
        const {
          refusals: [refusal],
        } = await post(`jobs/${action}`, {jobs: [job.id], ...more});
        if (refusal) throw new Error(refusal.message);
      },
      `Job ${job.id} is ${done}.`,
    );
  const remove = async () => {
    const effect = job.state === 'running' ? 'is running, and will be killed' : 'will not run';
    const warning = `${job.owner}’s job ${job.name} ${effect}.`;
    if (await showDialog(`Delete job ${job.id}?`, h('p', {}, warning), 'Delete', 'danger'))
      await control('delete', 'deleted');
  };
  const waits = job.array ? job.array.waiting > 0 : ['queued', 'held', 'waiting'].includes(job.state);
  // A dependency shows as the hold s, and cannot be released.
  const onlyDepends = !job.array && (job.detail.depends || job.detail.awaits) && !/[uo]/.test(job.detail.holds);
  const isHeld = (job.state === 'held' || job.array?.held) && !onlyDepends;
  return [
    waits &&
      (isHeld
        ? h('button', {onclick: () => control('release', 'released', {holds: me.operator ? 'uos' : 'u'})}, 'Release')
        : h('button', {onclick: () => control('hold', 'held')}, 'Hold')),
    h('button', {class: 'danger', 'data-key': 'delete', onclick: remove}, 'Delete'),
  ];
}

function usageOf(job) {
  const {array, usage: used, elapsed, walltime, mem} = job;
  if (array) {
    const all = array.running + array.waiting + array.ended;
    return usage(
      ['running', 'waiting', 'ended'].map(key => [
        key[0].toUpperCase() + key.slice(1),
        array[key] / all,
        `${count(array[key])} of ${count(all)}`,
      ]),
    );
  }
  if (elapsed == null) return empty(job.state === 'finished' ? 'It never ran.' : 'It has not started.');
  const efficiency = used?.wall_ms ? used.cpu_ms / used.wall_ms / job.cores : null;
  return usage([
    [
      'Walltime',
      walltime ? elapsed / walltime : null,
      walltime ? `${duration(elapsed)} of ${duration(walltime)}` : `${duration(elapsed)}, with no limit`,
    ],
    [
      'CPU',
      efficiency,
      efficiency == null
        ? 'not measured'
        : `${duration(used.cpu_ms / 1000)}, ${percent(efficiency)} of ${plural(job.cores, 'core')}`,
    ],
    [
      'Peak memory',
      used && mem ? used.mem / mem : null,
      !used ? 'not measured' : mem ? `${size(used.mem)} of ${size(mem)}` : size(used.mem),
    ],
  ]);
}

function details(job) {
  const d = job.detail;
  const shares = d.shares ?? [];
  return facts([
    ['Owner', `${job.owner} (${d.group})`],
    ['Queue', job.queue],
    ['Account', d.account],
    ['Project', d.project],
    ['Subjobs', d.array],
    [
      'Request',
      (d.resources ?? []).map(value => `${value.name}=${value.text}`).join(', ') || plural(job.cores, 'core'),
    ],
    [
      'Nodes',
      shares.length > 0 && [
        shares
          .slice(0, nodesShown)
          .map((share, i) => [i > 0 && ', ', h('a', {href: nodeHref(share.node)}, share.node), `/${share.slots}`]),
        shares.length > nodesShown && ` and ${count(shares.length - nodesShown)} more`,
      ],
    ],
    ['Holds', d.holds !== 'n' && d.holds],
    ['Not before', d.not_before && moment(d.not_before)],
    ['Runs', d.runs > 1 && String(d.runs)],
    ['Directory', d.work_dir],
    ['Output', d.stdout],
    ['Error output', d.stderr],
    ['qsub options', d.submit_args],
    ['Comment', d.comment],
  ]);
}

const change = ({field, from, to}) =>
  to ? `set ${field} = ${to}${from ? ` (was ${from})` : ''}` : `unset ${field} (was ${from})`;

function history(job) {
  const d = job.detail;
  const started = d.started ?? job.array?.began;
  const steps = [
    {at: d.created, text: `submitted from ${d.submit_host}`, by: job.owner},
    ...(d.trace ?? []).map(step => ({
      ...step,
      text: [step.text, ...(step.changes ?? []).map(change)].filter(Boolean).join('; '),
    })),
    started && {
      at: started,
      text: d.shares ? `started on ${names(d.shares.map(share => share.node))}` : 'its first subjob started',
    },
    d.ended && {at: d.ended, text: `finished: it ${ending(d.outcome)}`},
  ];
  return h(
    'ol',
    {class: 'steps'},
    steps
      .filter(Boolean)
      .sort((a, b) => a.at - b.at)
      .map(step =>
        h('li', {}, h('p', {}, step.text), h('span', {class: 'dim'}, moment(step.at), step.by && ` · ${step.by}`)),
      ),
  );
}

export function jobPage(ctx, id) {
  let asked, shown, suggestions;
  const view = why => [
    heading(
      why.job.name,
      h('span', {class: 'dim'}, `${why.job.id}.${why.job.detail.server}`),
      stateBadge(why.job.state, why.job.detail.outcome),
      gap(),
      actions(ctx, why.job),
    ),
    whyCard({...why, suggestions}),
    h(
      'div',
      {class: 'columns', 'data-key': 'about'},
      h(
        'div',
        {class: 'stack'},
        card(why.job.array ? 'Subjobs' : 'Usage', null, usageOf(why.job)),
        card('Details', null, details(why.job)),
      ),
      card('History', null, history(why.job)),
    ),
  ];
  const about = ctx.live(
    () => (asked = post('why', {job: id, no_suggestions: true})),
    why => view((shown = why)),
  );
  // On a large cluster the suggestions take seconds, so they are requested only after the rest has arrived.
  ctx.watch(
    () => asked.then(why => (why.obstacles?.length ? post('why', {job: id}) : why)),
    why => {
      suggestions = why.suggestions;
      if (shown) show(about, view(shown));
    },
  );
  const array = id.match(/^\d+\[\]/)?.[0];
  return [
    about,
    array &&
      card(
        'Subjobs that have started',
        null,
        jobList(ctx, () => ({array, state: everyState}), 'None yet.'),
      ),
  ];
}
