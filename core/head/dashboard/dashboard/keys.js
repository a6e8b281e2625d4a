import {showDialog} from './dialogs.js';
import {h} from './dom.js';
import {facts} from './parts.js';

export const showKeys = tabs =>
  showDialog(
    'Keyboard',
    facts([
      ...tabs.map(([title], i) => [h('kbd', {}, String(i + 1)), title]),
      [h('kbd', {}, '/'), 'Search'],
      [[h('kbd', {}, 'j'), ' ', h('kbd', {}, 'k')], 'The next or the previous row'],
      [[h('kbd', {}, '←'), ' ', h('kbd', {}, '→')], 'Move within a chart or the map'],
      [h('kbd', {}, '?'), 'This list'],
    ]),
  );

function step(by) {
  const rows = [...document.querySelectorAll('main td:first-child a, main a.lane, main a.tile')];
  rows[Math.min(Math.max(rows.indexOf(document.activeElement) + by, 0), rows.length - 1)]?.focus();
}

function search() {
  const focus = () => document.querySelector('input[type=search]')?.focus();
  if (document.querySelector('input[type=search]')) return focus();
  addEventListener('hashchange', focus, {once: true});
  location.hash = '#/jobs';
}

export function listenForKeys(tabs) {
  addEventListener('keydown', event => {
    if (
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      document.querySelector('dialog') ||
      !document.querySelector('nav')
    )
      return;
    const acts = event.target.matches('input')
      ? {Enter: () => step(1)}
      : event.target.matches('select')
        ? {}
        : {
            '/': search,
            j: () => step(1),
            k: () => step(-1),
            '?': () => showKeys(tabs),
            ...Object.fromEntries(
              tabs.map(([, hash], i) => [
                i + 1,
                () => {
                  location.hash = hash;
                },
              ]),
            ),
          };
    const act = acts[event.key];
    if (!act) return;
    event.preventDefault();
    act();
  });
}
