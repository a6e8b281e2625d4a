import {get} from './api.js';
import {chart} from './chart.js';
import {h} from './dom.js';
import {count, duration, percent, roundDurations} from './format.js';
import {card, choices, gap, heading} from './parts.js';

const branchesShown = 6;

export const useChart = ctx => chart(ctx, 'Utilisation', {format: percent, steps: [0.25]});

export const plotUse = (use, trends) =>
  use.plot(trends, [
    {name: 'Cores', filled: true, value: s => (s.cores ? s.cores_used / s.cores : null)},
    ...(trends.samples.some(s => s.gpus) ? [{name: 'GPUs', value: s => (s.gpus ? s.gpus_used / s.gpus : null)}] : []),
  ]);

// shareSeries returns a series for each of the largest shares. They are sorted by name, so that each keeps its colour.
function shareSeries(samples) {
  const totals = new Map();
  const of = (sample, name) => sample.shares?.find(share => share.name === name);
  for (const {name, used} of samples.flatMap(s => s.shares ?? [])) totals.set(name, (totals.get(name) ?? 0) + used);
  return [...totals]
    .sort((a, b) => b[1] - a[1])
    .slice(0, branchesShown)
    .map(([name]) => name)
    .sort()
    .map(name => ({
      name: name || '(none)',
      value: s => of(s, name)?.used,
      note: s => of(s, name) && ` of ${percent(of(s, name).target)}`,
    }));
}

export function trendsPage(ctx) {
  const use = useChart(ctx);
  const jobs = chart(ctx, 'Jobs', {format: count});
  const waits = chart(ctx, 'Waits', {format: duration, steps: roundDurations});
  const shares = chart(ctx, 'Fair share', {format: percent, steps: [0.01, 0.05, 0.1, 0.25], least: 0.04});
  ctx.watch(
    () => get('trends', {hours: ctx.parameters.hours}),
    trends => {
      plotUse(use, trends);
      jobs.plot(trends, [
        {name: 'Running', filled: true, value: s => s.running},
        {name: 'Queued', value: s => s.queued},
      ]);
      waits.plot(trends, [
        {name: 'Mean', filled: true, value: s => (s.starts ? s.waited / s.starts : null)},
        {name: 'Longest', value: s => (s.starts ? s.longest_wait : null)},
      ]);
      shares.plot(trends, shareSeries(trends.samples));
    },
    10000,
  );
  const note = text => h('span', {class: 'dim'}, text);
  return [
    heading(
      'Trends',
      gap(),
      choices(ctx, 'hours', 'Period', [
        ['1', '1 hour'],
        ['', '24 hours'],
        ['168', '7 days'],
        ['720', '30 days'],
      ]),
    ),
    h(
      'div',
      {class: 'columns'},
      card('Utilisation', note('of all nodes, up or not'), use.element),
      card('Jobs', null, jobs.element),
    ),
    h(
      'div',
      {class: 'columns'},
      card('Waits', note('of the jobs that started'), waits.element),
      card('Fair share', note('recent usage, compared with shares'), shares.element),
    ),
  ];
}
