// Open and past alerts, and the rules that raise them.

import { get } from "../api.js";
import { h } from "../dom.js";
import { alertCards, alertRows, byUrgency } from "../parts/alerts.js";
import { heading, name, nothing, pager, section } from "../parts/layout.js";
import { rulesSection } from "../parts/rules.js";

const PAGE = 20;
const MOST_OPEN = 1000;
const MOST_CARDS = 6;
let backtest = null;

export async function* alertsPage({ query, status }) {
  const [source, offset] = [query.get("source"), Number(query.get("offset"))];
  const [{ items: firing }, past, rules, known] = await Promise.all([
    get("/alerts", { source, state: "firing", limit: MOST_OPEN }),
    get("/alerts", { source, state: "resolved", limit: PAGE, offset }),
    get("/rules"),
    status,
  ]);
  const open = () => (firing.length > MOST_CARDS ? alertRows : alertCards)(byUrgency(firing));
  const view = () => ({
    title: "Alerts",
    again: backtest?.state === "running" ? 1000 : undefined,
    body: [
      heading(
        h("h1", null, "Alerts", source && [" of ", name(source)]),
        source && h("a", { href: "/alerts" }, "All sources"),
      ),
      section("Open", null, firing.length ? open() : nothing("Nothing is firing.")),
      h(
        "div.columns",
        null,
        section(
          "Past",
          null,
          past.items.length ? alertRows(past.items) : nothing("None so far."),
          pager(offset, PAGE, Boolean(past.next)),
        ),
        rulesSection(rules.items, backtest, known),
      ),
    ],
  });
  yield view();
  if (rules.items.length) {
    backtest = await get("/rules/backtest");
    yield view();
  }
}
