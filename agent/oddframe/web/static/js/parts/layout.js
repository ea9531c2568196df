// Small pieces that several pages share.

import { link } from "../api.js";
import { h } from "../dom.js";
import { iso, now } from "../format.js";

const TONES = {
  alerting: "bad",
  firing: "bad",
  silent: "warn",
  unreadable: "warn",
  unwatched: "warn",
  acknowledged: "warn",
  muted: "warn",
  normal: "good",
  "warming up": "busy",
};

const SECONDS = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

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

/** A link that turns a window such as "1h" into fixed times, to send to someone. */
export function pin(since, until) {
  const [, amount, unit] = /^(\d+)([smhdw])$/.exec(since) ?? [];
  if (!unit || until) return null;
  const end = Math.ceil(now());
  const href = changed({ since: iso(Math.max(end - amount * SECONDS[unit], 0)), until: iso(end) });
  return h("a.button", { href, title: "Fix these times in the address" }, "Pin");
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
