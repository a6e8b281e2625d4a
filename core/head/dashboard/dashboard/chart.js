import {h, show, svg} from './dom.js';
import {minute, timeTicks} from './format.js';
import {empty, gap, swatch} from './parts.js';

const margin = {left: 48, right: 10, top: 8, bottom: 22};

export const seriesColour = index => `var(--series-${index})`;

function roundStep(top, steps) {
  const power = 10 ** Math.floor(Math.log10(top / 4));
  return (steps ?? [1, 2, 5, 10].map(n => Math.max(n * power, 1))).find(step => top / step <= 4) ?? top / 4;
}

// segments splits a series where it has no value, or where the head took no sample.
function segments(samples, step, valueOf) {
  const all = [];
  let last;
  for (const sample of samples) {
    const value = valueOf(sample);
    if (value != null && (last == null || sample.at - last > step)) all.push([]);
    if (value != null) all.at(-1).push([sample.at, value]);
    last = value == null ? null : sample.at;
  }
  return all;
}

// chart draws samples over time. A series has a name, a function from a sample to its value, and perhaps a note.
// The pointer and the arrow keys choose the sample whose values the legend shows.
export function chart(ctx, label, {format, steps, least = 1, height = 190}) {
  const element = h('div', {
    class: 'chart',
    tabindex: 0,
    role: 'group',
    'aria-label': `${label}. The arrow keys move through time.`,
  });
  let trends;
  let series;
  let cursor = null;
  let timeAt;

  function draw() {
    if (!trends) return;
    const {samples, step} = trends;
    const width = element.clientWidth;
    const values = series.flatMap(s => samples.map(s.value)).filter(value => value != null);
    if (!values.length) return show(element, empty('Nothing to show for this time yet.'));
    const to = samples.at(-1).at;
    const from = Math.min(samples[0].at, to - 5 * step);
    const rise = roundStep(Math.max(least, ...values), steps);
    const lines = Math.ceil(Math.max(least, ...values) / rise - 1e-9);
    const x = at => margin.left + ((at - from) / (to - from)) * (width - margin.left - margin.right);
    const y = value => height - margin.bottom - (value / (rise * lines)) * (height - margin.top - margin.bottom);
    timeAt = left => from + ((left - margin.left) / (width - margin.left - margin.right)) * (to - from);
    const trace = (s, index) =>
      segments(samples, step, s.value).map(points => {
        const path = `M${points.map(([at, value]) => `${x(at).toFixed(1)},${y(value).toFixed(1)}`).join('L')}h0`;
        return [
          index === 0 &&
            s.filled &&
            svg('path', {d: `${path}V${y(0)}H${x(points[0][0])}Z`, fill: seriesColour(index), opacity: 0.13}),
          svg('path', {
            class: 'trace',
            d: path,
            stroke: seriesColour(index),
            style: points.length === 1 ? {'stroke-width': 5} : {},
          }),
        ];
      });
    const read = samples[cursor] ?? samples.at(-1);
    const reading = s => (s.value(read) == null ? '–' : format(s.value(read)));
    show(
      element,
      svg(
        'svg',
        {height, 'aria-hidden': 'true'},
        Array.from({length: lines + 1}, (_, i) => [
          svg('line', {class: 'grid', x1: margin.left, x2: width - margin.right, y1: y(i * rise), y2: y(i * rise)}),
          svg('text', {x: margin.left - 8, y: y(i * rise) + 4, 'text-anchor': 'end'}, format(i * rise)),
        ]),
        timeTicks(from, to, width / 90).map(tick =>
          svg('text', {x: x(tick.at), y: height - 4, 'text-anchor': 'middle'}, tick.text),
        ),
        series.map(trace).reverse(),
        cursor != null && svg('line', {class: 'cursor', x1: x(read.at), x2: x(read.at), y1: margin.top, y2: y(0)}),
      ),
      h(
        'div',
        {class: 'row legend', 'aria-live': cursor == null ? 'off' : 'polite'},
        series.map((s, index) =>
          h('span', {}, swatch(seriesColour(index)), `${s.name} `, h('b', {}, reading(s)), s.note?.(read)),
        ),
        gap(),
        h('span', {}, minute(read.at)),
      ),
    );
  }

  const point = index => {
    cursor = index;
    draw();
  };
  element.onpointermove = event => {
    const at = timeAt?.(event.clientX - element.getBoundingClientRect().left);
    if (at)
      point(
        Math.max(
          trends.samples.findLastIndex(sample => sample.at - trends.step / 2 <= at),
          0,
        ),
      );
  };
  element.onpointerleave = element.onblur = () => point(null);
  element.onkeydown = event => {
    const move = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    const last = (trends?.samples.length ?? 0) - 1;
    if (move && last >= 0) point(Math.min(Math.max((cursor ?? last) + move, 0), last));
  };
  ctx.listen(window, 'resize', draw);
  return {
    element,
    plot(newTrends, newSeries) {
      [trends, series] = [newTrends, newSeries];
      draw();
    },
  };
}
