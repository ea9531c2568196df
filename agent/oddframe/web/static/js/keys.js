// Keyboard shortcuts. Everything that they do can be reached with Tab as well.

import { h } from "./dom.js";
import { openDialog } from "./parts/dialog.js";
import { facts } from "./parts/layout.js";
import { navigate } from "./router.js";

const SHORTCUTS = {
  1: ["Sources", () => navigate("/")],
  2: ["Oddest frames", () => navigate("/top")],
  3: ["Alerts", () => navigate("/alerts")],
  j: ["Next item; Enter opens it", () => step(1)],
  k: ["Previous item", () => step(-1)],
  "/": ["Filter", () => document.querySelector("main :is(input, select)")?.focus()],
  "?": ["This list", showKeys],
};

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    const taken =
      event.metaKey || event.ctrlKey || event.altKey || event.target.closest("input, select, dialog");
    if (taken || !Object.hasOwn(SHORTCUTS, event.key)) return;
    event.preventDefault();
    SHORTCUTS[event.key][1]();
  });
}

export function showKeys() {
  const rows = Object.entries(SHORTCUTS).map(([key, [does]]) => [h("kbd", null, key), does]);
  openDialog(
    "Keys",
    facts([...rows, [h("kbd", null, "← →"), "Move along a timeline; Enter opens the point"]]),
  );
}

function step(by) {
  const items = [...document.querySelectorAll("main :is(a.row, a.tile, a.alert-card)")];
  items[Math.max(items.indexOf(document.activeElement) + by, 0)]?.focus();
}
