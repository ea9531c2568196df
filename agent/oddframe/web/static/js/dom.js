// Builds and updates elements. Strings only ever become text nodes, so no name can become markup.

const SVG = new Set(["svg", "path", "rect", "circle"]);
const handlers = new WeakMap();

export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const { style, class: more, ...rest } = attributes ?? {};
  const listeners = {};
  if (more) classes.push(more);
  if (classes.length) element.classList.add(...classes);
  // The content security policy allows styles that are set as properties, but not as an attribute.
  for (const [property, value] of Object.entries(style ?? {})) element.style.setProperty(property, value);
  for (const [key, value] of Object.entries(rest)) {
    if (key.startsWith("on")) listeners[key] = value;
    else if (shown(value)) element.setAttribute(key, value === true ? "" : value);
  }
  listen(element, listeners);
  element.append(...nodes(children));
  return element;
}

export const nodes = (children) => children.flat(Infinity).filter(shown);

/** Makes an element's children like the fresh ones, in place, so that pictures do not blink and focus stays. */
export function patch(parent, fresh) {
  const old = [...parent.childNodes];
  for (const extra of old.slice(fresh.length)) extra.remove();
  fresh.forEach((node, index) => {
    if (!old[index]) parent.append(node);
    else if (!alike(old[index], node)) old[index].replaceWith(node);
    else if (node instanceof Element) update(old[index], node);
    else if (old[index].data !== node.data) old[index].data = node.data;
  });
}

const shown = (value) => value !== null && value !== undefined && value !== false;
const alike = (old, fresh) => old.nodeName === fresh.nodeName && old.src === fresh.src;

function update(old, fresh) {
  if (old instanceof HTMLImageElement) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  const { value } = fresh;
  listen(old, handlers.get(fresh));
  patch(old, [...fresh.childNodes]);
  if (old.matches("select, input:not(:focus)")) old.value = value;
}

function listen(element, listeners) {
  for (const key of Object.keys(handlers.get(element) ?? {})) element[key] = null;
  handlers.set(element, listeners);
  Object.assign(element, listeners);
}
