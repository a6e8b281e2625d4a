import {queryOf} from './api.js';
import {h, show} from './dom.js';

const pollMillis = 2000;
const pollFactor = 10;

// A PageContext belongs to the page that is being shown. Its listeners and its polling stop when it ends.
export class PageContext {
  #abort = new AbortController();
  #watchers = [];
  #problems = new Map();
  problem = h('div', {role: 'alert', hidden: true});

  constructor(me, path, parameters) {
    Object.assign(this, {me, path, parameters: Object.fromEntries(parameters)});
    this.listen(document, 'visibilitychange', () => this.refresh());
  }

  listen(target, type, listener) {
    target.addEventListener(type, listener, {signal: this.#abort.signal});
  }

  end() {
    this.#abort.abort();
  }

  refresh() {
    for (const watcher of this.#watchers) watcher();
  }

  // setFilters also puts the filters in the page's address, so that it can be reloaded and shared.
  setFilters(changes) {
    Object.assign(this.parameters, changes);
    history.replaceState(null, '', `#${this.path}${queryOf(this.parameters)}`);
    this.refresh();
  }

  #showProblem(watcher, error) {
    error ? this.#problems.set(watcher, error.message) : this.#problems.delete(watcher);
    this.problem.hidden = !this.#problems.size;
    show(
      this.problem,
      [...new Set(this.#problems.values())].map(message => h('p', {class: 'problem'}, message)),
    );
  }

  // watch calls load again and again, and draws each result. The longer a response takes, the longer it pauses.
  watch(load, draw, interval = pollMillis) {
    let timer;
    let latest = 0;
    let isRequested = true;
    const poll = async () => {
      clearTimeout(timer);
      if (this.#abort.signal.aborted || (document.hidden && latest)) return;
      const number = ++latest;
      const began = performance.now();
      const wasRequested = isRequested;
      const isCurrent = () => number === latest && !this.#abort.signal.aborted;
      const drawIfCurrent = answer => isCurrent() && draw(answer);
      let problem;
      isRequested = false;
      try {
        drawIfCurrent(await load(wasRequested ? drawIfCurrent : null));
      } catch (error) {
        problem = error;
      }
      if (!isCurrent()) return;
      this.#showProblem(poll, problem);
      timer = setTimeout(poll, Math.min(Math.max(interval, pollFactor * (performance.now() - began)), 60000));
    };
    this.#watchers.push(() => {
      isRequested = true;
      poll();
    });
    poll();
  }

  // live returns an element that shows what view makes of each result. load may first show a quicker preview.
  live(load, view, interval) {
    const element = h('div', {class: 'stack'}, h('p', {class: 'empty', 'data-key': 'loading'}, 'Loading…'));
    const loadOrClear = preview =>
      load(preview).catch(error => {
        if (element.firstChild?.dataset.key === 'loading') show(element);
        throw error;
      });
    this.watch(loadOrClear, answer => show(element, view(answer)), interval);
    return element;
  }
}
