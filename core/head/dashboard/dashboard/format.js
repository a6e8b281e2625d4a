const numbers = new Intl.NumberFormat('en', {maximumFractionDigits: 1});

export const count = n => numbers.format(n ?? 0);

export const plural = (n, thing) => `${count(n)} ${thing}${n === 1 ? '' : 's'}`;

export const percent = part => `${Math.round(part * 100)}%`;

export function duration(seconds) {
  if (seconds > 0 && seconds < 10) return `${count(seconds)}s`;
  const s = Math.max(Math.round(seconds), 0);
  const parts = [
    [Math.floor(s / 86400), 'd'],
    [Math.floor(s / 3600) % 24, 'h'],
    [Math.floor(s / 60) % 60, 'm'],
    [s % 60, 's'],
  ];
  const first = parts.findIndex(([n]) => n > 0);
  return first < 0
    ? '0s'
    : parts
        .slice(first, first + 2)
        .filter(([n]) => n > 0)
        .map(part => part.join(''))
        .join(' ');
}

export function size(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = bytes >= 1 ? Math.min(Math.floor(Math.log2(bytes) / 10), units.length - 1) : 0;
  return `${count((bytes ?? 0) / 1024 ** power)} ${units[power]}`;
}

const clockOf = options => new Intl.DateTimeFormat(undefined, {hourCycle: 'h23', ...options}).format;
export const moment = clockOf({month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit'});
export const minute = clockOf({month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit'});
const hour = clockOf({hour: '2-digit', minute: '2-digit'});
const day = clockOf({month: 'short', day: 'numeric'});

export const roundDurations = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800, 2592000,
  31536000,
];

// timeTicks returns round local times between two moments, for the labels of an axis.
export function timeTicks(from, to, most) {
  const step =
    1000 * (roundDurations.find(s => s >= 60 && (to - from) / s / 1000 <= most) ?? (to - from) / most / 1000);
  const offset = new Date(to).getTimezoneOffset() * 60000;
  const ticks = [];
  for (let at = Math.ceil((from - offset) / step) * step + offset; at <= to; at += step) {
    ticks.push({at, text: (at - offset) % 86400000 === 0 ? day(at) : hour(at)});
  }
  return ticks;
}

export function names(list, most = 6) {
  return list.length > most
    ? `${list.slice(0, most).join(', ')} and ${count(list.length - most)} more`
    : list.join(', ');
}

const causes = {
  stopped: 'was deleted',
  walltime: 'exceeded its walltime',
  memory: 'ran out of memory',
  cput: 'exceeded its CPU time limit',
  bad_shell: 'had no usable shell',
  bad_launch: 'could not be launched',
  lost: 'was lost with its node',
  dependency: 'had a dependency that cannot be met',
  preempted: 'was preempted',
};

export function ending({cause, code = 0, signal, detail}) {
  const how = causes[cause] ?? (signal ? `was killed by signal ${signal}` : `exited with status ${code}`);
  return detail ? `${how}: ${detail}` : how;
}

export const hasFailed = outcome =>
  Boolean(outcome && outcome.cause !== 'stopped' && (outcome.cause !== 'exited' || outcome.code || outcome.signal));
