import {h, show} from './dom.js';
import {count} from './format.js';
import {empty, meter, nodeHref, swatch} from './parts.js';

// Up to this many nodes have a tile with a name. More are cells on a canvas.
const maxTiles = 48;

const isAway = node => node.condition === 'down' || node.condition === 'offline';

const tile = node =>
  h(
    'a',
    {class: `tile ${node.condition}`, href: nodeHref(node.name), 'data-key': node.name},
    h(
      'span',
      {},
      h('b', {}, node.name),
      h('span', {class: 'dim'}, isAway(node) ? node.condition : `${node.used}/${node.cores}`),
    ),
    meter(node.used / node.cores),
  );

export function mapLegend(nodes) {
  const colours = {free: 'free', busy: 'light-load', full: 'full', offline: 'offline', down: 'down'};
  return Object.entries(colours).map(([condition, colour]) =>
    h(
      'span',
      {},
      swatch(`var(--${colour})`),
      `${condition} `,
      h('b', {}, count(nodes.filter(node => node.condition === condition).length)),
    ),
  );
}

function paint(canvas, nodes, {pitch, columns}, chosen) {
  const width = columns * pitch;
  const height = Math.ceil(nodes.length / columns) * pitch;
  const side = pitch - (pitch > 16 ? 3 : pitch > 9 ? 2 : 1);
  Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
  Object.assign(canvas.style, {width: `${width}px`, height: `${height}px`});
  const graphics = canvas.getContext('2d');
  const style = getComputedStyle(canvas);
  const colours = Object.fromEntries(
    ['free', 'light-load', 'full', 'offline', 'down', 'card', 'ink'].map(name => [
      name,
      style.getPropertyValue(`--${name}`),
    ]),
  );
  const corner = i => [(i % columns) * pitch, Math.floor(i / columns) * pitch];
  const cell = (x, y, colour, filled = 1) => {
    graphics.fillStyle = colours[colour];
    graphics.beginPath();
    graphics.roundRect(x, y + side * (1 - filled), side, side * filled, side / 7);
    graphics.fill();
  };
  graphics.scale(devicePixelRatio, devicePixelRatio);
  nodes.forEach((node, i) => {
    const [x, y] = corner(i);
    cell(x, y, node.condition === 'busy' ? 'light-load' : node.condition);
    if (node.condition === 'busy') cell(x, y, 'full', Math.min(node.used / node.cores, 1));
    if (!isAway(node)) return;
    // Such a node also gets a mark, for those who cannot tell the colours apart.
    const [near, far] = [side * 0.28, side * 0.72];
    Object.assign(graphics, {strokeStyle: colours.card, lineWidth: Math.max(side / 9, 1)});
    graphics.stroke(
      new Path2D(
        node.condition === 'down'
          ? `M${x + near} ${y + near}L${x + far} ${y + far}M${x + far} ${y + near}L${x + near} ${y + far}`
          : `M${x + near} ${y + side / 2}H${x + far}`,
      ),
    );
  });
  if (nodes[chosen])
    Object.assign(graphics, {strokeStyle: colours.ink, lineWidth: 2}).strokeRect(...corner(chosen), side, side);
}

// nodeMap draws the nodes in the order of their names, and fills about the height given.
export function nodeMap(ctx, height) {
  const tiles = h('div');
  const caption = h('p', {class: 'dim', 'aria-live': 'polite'});
  const canvas = h('canvas', {
    tabindex: 0,
    role: 'application',
    'aria-label': 'Map of the nodes. The arrow keys move, and Enter opens a node.',
  });
  const cells = h('div', {class: 'map', hidden: true}, canvas, caption);
  const element = h('div', {}, tiles, cells);
  let nodes;
  let layout;
  let chosen = -1;

  function draw() {
    if (!nodes) return;
    cells.hidden = nodes.length <= maxTiles;
    show(tiles, cells.hidden && (nodes.length ? h('div', {class: 'tiles'}, nodes.map(tile)) : empty('No nodes.')));
    if (cells.hidden) return;
    const width = element.clientWidth;
    const idealPitch = Math.min(Math.max(Math.sqrt((width * height) / nodes.length), 6), 44);
    const node = nodes[chosen];
    // Racks tend to hold a multiple of eight nodes, so this makes them line up.
    const columns = 8 * Math.ceil(width / idealPitch / 8);
    layout = {columns, pitch: Math.max(Math.floor(width / columns), 1)};
    paint(canvas, nodes, layout, chosen);
    show(
      caption,
      node
        ? `${node.name}: ${node.condition}, ${node.used} of ${node.cores} cores in use`
        : `From ${nodes[0].name} to ${nodes.at(-1).name}. A cell fills as its cores are allocated.`,
    );
  }

  const choose = index => {
    if (index !== chosen) {
      chosen = index;
      draw();
    }
  };
  const under = event =>
    Math.floor(event.offsetY / layout.pitch) * layout.columns + Math.floor(event.offsetX / layout.pitch);
  const open = index => {
    if (nodes[index]) location.hash = nodeHref(nodes[index].name);
  };
  canvas.onpointermove = event => choose(under(event));
  canvas.onpointerleave = canvas.onblur = () => choose(-1);
  canvas.onfocus = () => choose(Math.max(chosen, 0));
  canvas.onclick = event => open(under(event));
  canvas.onkeydown = event => {
    const move = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -layout.columns,
      ArrowDown: layout.columns,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (event.key === 'Enter') open(chosen);
    if (!move) return;
    event.preventDefault();
    choose(Math.min(Math.max(chosen + move, 0), nodes.length - 1));
  };
  ctx.listen(window, 'resize', draw);
  ctx.listen(window, 'themechange', draw);
  return {
    element,
    plot(newNodes) {
      nodes = newNodes;
      draw();
    },
  };
}
