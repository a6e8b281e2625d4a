import {get} from './api.js';
import {seriesColour} from './chart.js';
import {h} from './dom.js';
import {count, minute, plural, timeTicks} from './format.js';
import {choices, empty, gap, heading, jobHref} from './parts.js';

const hourMillis = 3600000;

// fittingSpan returns how far ahead to show. That is to the end of nine jobs in ten, so that one long job does not
// squeeze the rest, and to the end of any reservation that is near.
function fittingSpan({now, running, planned, reservations}) {
  const ends = [...running, ...planned]
    .map(bar => bar.end - now)
    .filter(left => left > 0)
    .sort((a, b) => a - b);
  const most = ends[Math.floor(ends.length * 0.9)] ?? 24 * hourMillis;
  return (
    1.1 * Math.max(most, hourMillis / 12, ...reservations.map(bar => bar.end - now).filter(left => left < 3 * most))
  );
}

function gantt(timeline, hours) {
  const {now, running, planned, reservations, visible} = timeline;
  const ahead = hours ? hours * hourMillis : fittingSpan(timeline);
  if (!running.length && !planned.length && !reservations.length) return empty('Nothing is running or reserved.');
  const from = now - Math.min(ahead / 3, Math.max(ahead / 20, ...running.map(bar => 1.1 * (now - bar.start))));
  const to = now + ahead;
  const place = at => Math.min(Math.max((at - from) / (to - from), 0), 1) * 100;
  const words = bar => `${minute(bar.start)} to ${bar.end ? minute(bar.end) : 'an unknown end'}`;
  const span = (bar, kind, hue) => {
    const end = bar.end ?? Infinity;
    const left = place(bar.start);
    const width = place(end) - left;
    return (
      bar.start < to &&
      h(
        'span',
        {
          class: `span ${kind} ${end > to ? 'open' : ''}`,
          title: words(bar),
          style: {left: `${left}%`, width: `${width}%`, '--hue': seriesColour(hue)},
        },
        kind !== 'planned' && bar.start < now && h('i', {style: {width: `${((place(now) - left) / width) * 100}%`}}),
      )
    );
  };
  const lane = (bars, kind, hue) => {
    const [bar] = bars;
    const isJob = kind !== 'reservation';
    return h(
      isJob ? 'a' : 'div',
      {class: 'lane', 'data-key': `${kind} ${bar.id}`, href: isJob && jobHref(bar.id)},
      h(
        'span',
        {class: 'who'},
        h('b', {}, bar.id),
        h('span', {title: bar.name}, bar.name),
        h('span', {class: 'dim wide-only'}, bar.owner),
        h('span', {class: 'dim number wide-only'}, plural(bar.cores, 'core')),
      ),
      h(
        'span',
        {class: 'track', role: 'img', 'aria-label': words(bar)},
        bars.map(each => span(each, kind, hue)),
        bar.start >= to && h('p', {class: 'dim number'}, `from ${minute(bar.start)} →`),
      ),
    );
  };
  const group = (title, lanes) =>
    lanes.length > 0 && h('div', {'data-key': title.split(':')[0]}, h('h3', {}, title), lanes);
  const byEnd = running.toSorted((a, b) => (a.end ?? 2 ** 53) - (b.end ?? 2 ** 53));
  return h(
    'div',
    {class: 'gantt'},
    h(
      'div',
      {class: 'rules', 'aria-hidden': 'true'},
      timeTicks(from, to, innerWidth / 150).map(tick =>
        h(
          'i',
          {style: {left: `${place(tick.at)}%`}},
          Math.abs(place(tick.at) - place(now)) > 4000 / innerWidth + 1 && h('span', {}, tick.text),
        ),
      ),
      h('i', {class: 'now', style: {left: `${place(now)}%`}}, h('span', {}, 'now')),
    ),
    h('div', {class: 'lane'}),
    group(
      'Reservations',
      [...Map.groupBy(reservations, bar => bar.id).values()].map(bars => lane(bars, 'reservation', 1)),
    ),
    group(
      'Backfill reservations',
      planned.map(bar => lane([bar], 'planned', 2)),
    ),
    group(
      visible > running.length ? `Running: the ${running.length} largest of ${count(visible)}` : 'Running',
      byEnd.map(bar => lane([bar], 'running', 0)),
    ),
  );
}

export const timelinePage = ctx => [
  heading(
    'Timeline',
    h('span', {class: 'dim'}, 'if every job runs for its whole walltime'),
    gap(),
    choices(ctx, 'hours', 'Period', [
      ['', 'Fit'],
      ['1', '1 hour'],
      ['24', '24 hours'],
      ['168', '7 days'],
    ]),
  ),
  h(
    'section',
    {class: 'card'},
    ctx.live(
      () => get('timeline'),
      timeline => gantt(timeline, Number(ctx.parameters.hours)),
    ),
  ),
];
