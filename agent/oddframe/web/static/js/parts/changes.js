// What changed in an alert. The server lays it out, as it does for the file of `oddframe report`.

import { get } from "../api.js";
import { h } from "../dom.js";
import { at, now, sentence } from "../format.js";
import { nothing } from "./layout.js";

// Seconds. The comparison takes far longer than the rest of a refresh, and its pictures should hold still.
const FRESH_FOR = 20;
let kept = {};

export async function changes({ id, reason, state }) {
  const key = `${id} ${reason} ${state}`;
  try {
    if (kept.key !== key || now() - kept.at > FRESH_FOR) {
      kept = { key, found: await get(`/alerts/${id}/changes`), at: now() };
    }
  } catch (error) {
    if (error.status !== 404) throw error;
    return { sections: nothing(sentence(error.message)) };
  }
  return {
    kind: kept.found.kind,
    sections: kept.found.view.map(build),
    save: h("a.button", { href: `/api/alerts/${id}/report`, download: true }, "Save as HTML"),
  };
}

function build(node) {
  if (typeof node === "string") return node;
  const [name, attributes, children] = node;
  return name === "time" ? at(attributes.datetime) : h(name, attributes, children.map(build));
}
