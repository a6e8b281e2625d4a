import {get, post, session} from './api.js';
import {notify} from './dialogs.js';
import {h, show} from './dom.js';
import {healthPage} from './health.js';
import {jobPage} from './job.js';
import {jobsPage} from './jobs.js';
import {listenForKeys, showKeys} from './keys.js';
import {nodePage, nodesPage} from './nodes.js';
import {overviewPage} from './overview.js';
import {empty, gap} from './parts.js';
import {timelinePage} from './timeline.js';
import {trendsPage} from './trends.js';
import {PageContext} from './page_context.js';

const tabs = [
  ['Overview', '#/'],
  ['Jobs', '#/jobs'],
  ['Nodes', '#/nodes'],
  ['Timeline', '#/timeline'],
  ['Trends', '#/trends'],
  ['Health', '#/health'],
];
const pages = new Map([
  ['', [overviewPage, 'Overview']],
  ['jobs', [jobsPage, 'Jobs']],
  ['job', [jobPage, 'Jobs']],
  ['nodes', [nodesPage, 'Nodes']],
  ['node', [nodePage, 'Nodes']],
  ['timeline', [timelinePage, 'Timeline']],
  ['trends', [trendsPage, 'Trends']],
  ['health', [healthPage, 'Health']],
]);
const bar = document.getElementById('bar');
const main = document.getElementById('main');
let ctx, me, cluster, retry;

const logo = side => h('img', {src: '/dashboard/icon.svg', alt: '', width: side, height: side});

function showSignIn(problem) {
  ctx?.end();
  me = null;
  document.title = 'Purser';
  show(bar);
  main.replaceChildren(
    h(
      'section',
      {class: 'card stack sign-in'},
      logo(40),
      h('h1', {}, 'Sign in to Purser'),
      problem && h('p', {class: 'problem'}, problem),
      h('p', {}, 'Run ', h('code', {}, 'purser web'), ' on a login node, and open the link that it prints.'),
    ),
  );
}

function switchTheme() {
  const {dataset} = document.documentElement;
  localStorage.setItem('theme', (dataset.theme = dataset.theme === 'dark' ? 'light' : 'dark'));
  dispatchEvent(new Event('themechange'));
}

async function signOut() {
  try {
    await post('user-tokens/revoke', {token: me.token.id});
  } catch (error) {
    notify(`This browser has forgotten the session, but the head could not be told: ${error.message}`);
  }
  session.token = null;
  showSignIn();
}

const showBar = current =>
  show(
    bar,
    h(
      'div',
      {class: 'row'},
      h('button', {class: 'skip', onclick: () => main.focus()}, 'Skip to the page'),
      h('a', {class: 'brand', href: '#/'}, logo(24), 'Purser', h('span', {}, cluster.name)),
      h(
        'nav',
        {},
        tabs.map(([title, href]) => h('a', {href, 'aria-current': title === current && 'page'}, title)),
      ),
      gap(),
      h('span', {class: 'dim wide-only'}, me.user, me.manager ? ' · manager' : me.operator && ' · operator'),
      h(
        'div',
        {},
        h('button', {class: 'plain wide-only', onclick: () => showKeys(tabs)}, 'Keys'),
        h('button', {class: 'plain', onclick: switchTheme}, 'Theme'),
        h('button', {class: 'plain', onclick: signOut}, 'Sign out'),
      ),
    ),
  );

function showPage() {
  const address = new URL(location.hash.slice(1) || '/', location.origin);
  const [, name, subject = ''] = address.pathname.split('/').map(decodeURIComponent);
  const [page, tab] = pages.get(name) ?? [() => empty('There is no such page.'), 'Not found'];
  ctx?.end();
  ctx = new PageContext(me, address.pathname, address.searchParams);
  document.title = `${subject || tab} · ${cluster.name} · Purser`;
  showBar(tab);
  main.replaceChildren(h('div', {class: 'stack'}, ctx.problem, page(ctx, subject)));
  main.focus({preventScroll: true});
  scrollTo(0, 0);
}

async function route() {
  clearTimeout(retry);
  const [, link] = location.hash.match(/^#\/sign-in\/(\w+)/) ?? [];
  try {
    if (link) {
      history.replaceState(null, '', '#/');
      me = null;
      // Opening a used link again must not sign a browser out.
      session.token = await post('web/session', {}, link).then(
        made => made.token,
        error => session.token ?? Promise.reject(error),
      );
    }
    if (!session.token) return showSignIn();
    if (!me) [me, cluster] = await Promise.all([get('me'), get('cluster')]);
  } catch (error) {
    if (!session.token) return showSignIn(error.message);
    // The session is still good, and the heads may be choosing a leader.
    ctx?.end();
    main.replaceChildren(empty(`${error.message} Trying again…`));
    retry = setTimeout(route, 2000);
    return;
  }
  showPage();
}

addEventListener('hashchange', route);
addEventListener('signedout', () => showSignIn('The session has ended.'));
// Another tab has signed in or out.
addEventListener('storage', event => {
  if (event.key === 'session') {
    me = null;
    route();
  }
});
listenForKeys(tabs);
route();
