// The first page: what is wrong, then every source.

import { get } from "../api.js";
import { h } from "../dom.js";
import { ago, at, count, fixed, now, rate, seconds } from "../format.js";
import { alertCards, alertRows } from "../parts/alerts.js";
import { changed, dotted, heading, name, nothing, pager, pill, rows, section } from "../parts/layout.js";
import { picture } from "../parts/pictures.js";
import { sparkline } from "../parts/sparkline.js";
import { navigate } from "../router.js";
import { noSources } from "../states.js";

const ORDER = ["alerting", "silent", "warming up", "normal"];
const MOST_SOURCES = 1000;
const MOST_CARDS = 3;
const FILTER_FROM = 8;
const AGENT_OVERDUE = 120;

export async function* sourcesPage({ query, status }) {
  const offset = Number(query.get("offset"));
  const [{ items: sources, next }, firing, past, { agent_seen_at: seen }] = await Promise.all([
    get("/sources", { limit: MOST_SOURCES, offset }),
    get("/alerts", { state: "firing", limit: MOST_CARDS }),
    get("/alerts", { state: "resolved", since: "1d", limit: 5 }),
    status,
  ]);
  if (!sources.length) return yield noSources();
  const wanted = query.get("q") ?? "";
  const listed = sources
    .filter((source) => source.name.toLowerCase().includes(wanted.toLowerCase()))
    .sort(
      (a, b) =>
        ORDER.indexOf(a.state) - ORDER.indexOf(b.state) ||
        a.name.localeCompare(b.name, undefined, { numeric: true }),
    );
  // With no agent nothing fires, which must not pass for good news.
  const unwatched = seen !== null && now() - seconds(seen) > AGENT_OVERDUE;
  const title = headline(sources, unwatched);
  const tally = ORDER.map((state) => [sources.filter((source) => source.state === state).length, state]);
  yield {
    title,
    body: [
      heading([
        h("h1", null, title),
        h("p.muted", null, dotted(...tally.map(([n, state]) => n && `${n} ${state}`))),
      ]),
      h(
        "p.notice.warning",
        { hidden: !unwatched },
        unwatched &&
          h(
            "span",
            null,
            "No agent has run on this database since ",
            at(seen),
            ", so these states may be out of date.",
          ),
      ),
      // Always there, so that an alert's coming and going does not take the focus from the filter.
      h(
        "section",
        { hidden: !firing.items.length },
        alertCards(firing.items),
        firing.next && h("a", { href: "/alerts" }, "More open alerts"),
      ),
      section(
        "Sources",
        (sources.length >= FILTER_FROM || wanted !== "") && filter(wanted),
        listed.length ? rows([labels(), ...listed.map(row)]) : nothing("No source has that in its name."),
        pager(offset, MOST_SOURCES, Boolean(next)),
      ),
      past.items.length > 0 &&
        section("Ended in the last day", h("a", { href: "/alerts" }, "All alerts"), alertRows(past.items)),
    ],
  };
}

function headline(sources, unwatched) {
  const troubled = sources.filter(({ state }) => state === "alerting" || state === "silent").length;
  if (troubled) return `${count(troubled, "source")} ${troubled === 1 ? "needs" : "need"} a look`;
  if (unwatched) return "No agent is running";
  return sources.some(({ state }) => state === "normal") ? "No open alerts" : "Learning what is normal";
}

function filter(value) {
  const oninput = ({ target }) => navigate(changed({ q: target.value }), { replace: true });
  return h("input", {
    type: "search",
    value,
    placeholder: "Filter by name",
    "aria-label": "Filter by name",
    oninput,
  });
}

function labels() {
  const numbers = ["Now", "Rate", "Last seen"].map((text) => h("span.end", null, text));
  return h(
    "div.row.source-row.labels",
    null,
    ["", "Source", "State", "Recent surprise"].map((text) => h("span", null, text)),
    numbers,
  );
}

function row(source) {
  const note = dotted(
    source.muted_until && "muted",
    source.learning && `learning: ${count(source.collected, "frame")} so far`,
    source.problem,
  );
  return h(
    "a.row.source-row",
    { href: `/sources/${source.id}` },
    picture(source.picture),
    h("div", null, h("strong.clip", null, name(source.name)), note.length > 0 && h("small.clip", null, note)),
    pill(source.state),
    sparkline(source),
    h("strong.end", { class: source.surprise > source.band?.high && "odd" }, fixed(source.surprise)),
    h("span.end.muted", null, rate(source.rate)),
    h("span.end.muted", null, source.last_seen ? ago(source.last_seen) : "never"),
  );
}
