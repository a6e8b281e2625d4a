import {queryOf} from './api.js';
import {h, show} from './dom.js';

const restMillis = 2000, restFactor = 10;

// A Visit is one showing of a page. What it watches stops when it ends.
export class Visit {
  #ending = new AbortController();
  #watchers = [];
  #problems = new Map();
  problem = h('div', {role: 'alert', hidden: true});

  constructor(me, path, parameters) {
    Object.assign(this, {me, path, parameters: Object.fromEntries(parameters)});
    this.listen(document, 'visibilitychange', () => this.refresh());
  }

  listen(target, type, listener) { target.addEventListener(type, listener, {signal: this.#ending.signal}); }

  end() { this.#ending.abort(); }

  refresh() { for (const watcher of this.#watchers) watcher(); }

  // narrow keeps the page's filters in its address, so that it can be reloaded and passed on.
  narrow(changes) {
    Object.assign(this.parameters, changes);
    history.replaceState(null, '', `#${this.path}${queryOf(this.parameters)}`);
    this.refresh();
  }

  #complain(watcher, error) {
    error ? this.#problems.set(watcher, error.message) : this.#problems.delete(watcher);
    this.problem.hidden = !this.#problems.size;
    show(this.problem, [...new Set(this.#problems.values())].map(message => h('p', {class: 'problem'}, message)));
  }

  // watch draws what load gives, again and again. The longer an answer takes, the longer the head is left alone.
  watch(load, draw, rest = restMillis) {
    let timer, latest = 0, isAsked = true;
    const round = async () => {
      clearTimeout(timer);
      if (this.#ending.signal.aborted || document.hidden && latest) return;
      const number = ++latest, began = performance.now(), wasAsked = isAsked;
      const isCurrent = () => number === latest && !this.#ending.signal.aborted;
      const drawIfCurrent = answer => isCurrent() && draw(answer);
      let problem;
      isAsked = false;
      try {
        drawIfCurrent(await load(wasAsked ? drawIfCurrent : null));
      } catch (error) {
        problem = error;
      }
      if (!isCurrent()) return;
      this.#complain(round, problem);
      timer = setTimeout(round, Math.min(Math.max(rest, restFactor * (performance.now() - began)), 60000));
    };
    this.#watchers.push(() => { isAsked = true; round(); });
    round();
  }

  // live is an element that shows what view makes of each answer. load may first show a quicker one.
  live(load, view, rest) {
    const element = h('div', {class: 'stack'}, h('p', {class: 'empty', 'data-key': 'loading'}, 'Loading…'));
    const loadOrClear = sketch => load(sketch).catch(error => {
      if (element.firstChild?.dataset.key === 'loading') show(element);
      throw error;
    });
    this.watch(loadOrClear, answer => show(element, view(answer)), rest);
    return element;
  }
}
