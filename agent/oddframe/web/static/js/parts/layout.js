// Small pieces that several pages share.

import { link } from "../api.js";
import { h } from "../dom.js";

const TONES = {
  alerting: "bad",
  firing: "bad",
  silent: "warn",
  acknowledged: "warn",
  normal: "good",
  "warming up": "busy",
};

export const name = (text) => h("bdi", null, text);
export const pill = (text) => h("span.pill", { "data-tone": TONES[text] }, text);
export const nothing = (text) => h("p.card.nothing", null, text);
export const sourceLink = (id, text) => h("a", { href: `/sources/${id}` }, name(text));
export const dotted = (...parts) =>
  parts.filter(Boolean).flatMap((part, index) => (index ? [" · ", part] : [part]));

export const heading = (text, aside) =>
  h("div.heading", null, h("div", null, text), h("div.line", null, aside));
export const section = (title, aside, ...body) =>
  h("section", null, heading(h("h2", null, title), aside), body);
export const list = (kind, items) =>
  h(
    `ul.${kind}`,
    null,
    items.map((item) => h("li", null, item)),
  );
export const rows = (items) => list("card.rows", items);

/** Pairs of a label and a value; those without a value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== null && value !== undefined && value !== false);
  return h(
    "dl.facts",
    null,
    known.map(([label, value]) => [h("dt", null, label), h("dd", null, value)]),
  );
}

/** This page's address, with some of its query changed. */
export function changed(changes) {
  const query = new URLSearchParams(location.search);
  const kept = Object.fromEntries([...query.keys()].map((key) => [key, query.getAll(key)]));
  return link(location.pathname, { ...kept, offset: null, ...changes });
}

/** Links of which one at most is the present one: `[text, changes, present]`. */
export function choices(label, options) {
  const links = options.map(([text, changes, present]) =>
    h("a.choice", { href: changed(changes), "aria-current": present && "true" }, text),
  );
  return h("div.choices", { role: "group", "aria-label": label }, links);
}

export function pager(offset, size, more) {
  if (!offset && !more) return null;
  const turn = (text, to) =>
    h("a.button", { href: changed({ offset: to }), onclick: () => scrollTo(0, 0) }, text);
  return h(
    "div.line",
    null,
    offset > 0 && turn("Previous", Math.max(offset - size, 0)),
    more && turn("Next", offset + size),
  );
}
