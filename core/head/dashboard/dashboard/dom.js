// Elements are made and updated here. Text only ever becomes text nodes.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith('on')) {
      element[name] = value;
    } else if (name === 'style') {
      for (const [property, setting] of Object.entries(value)) element.style.setProperty(property, setting);
    } else if (value !== false && value != null) {
      element.setAttribute(name, value === true ? '' : value);
    }
  }
  element.append(...children.flat(Infinity).filter(child => child != null && child !== false));
  return element;
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === 'style') old.style.cssText = fresh.style.cssText;
    else old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  show(old, ...fresh.childNodes);
}

function byIdentity(nodes) {
  let place = 0;
  return new Map(nodes.map(node => [`${node.nodeName} ${node.dataset?.key ?? `#${place++}`}`, node]));
}

// show makes a parent's children those given. It changes only what differs, so that a refresh keeps the focus and the
// selection. An element with a data-key is recognised when it has moved.
export function show(parent, ...children) {
  const fresh = byIdentity([...h('div', {}, children).childNodes]);
  const old = byIdentity([...parent.childNodes]);
  for (const [identity, node] of old) {
    if (!fresh.has(identity)) node.remove();
  }
  let next = parent.firstChild;
  for (const [identity, node] of fresh) {
    const kept = old.get(identity);
    if (kept) update(kept, node);
    if (kept && kept === next) next = next.nextSibling;
    else parent.insertBefore(kept ?? node, next);
  }
}
