// The first page: what is wrong, then every source.

import { get } from "../api.js";
import { h } from "../dom.js";
import { ago, amount, count, fixed, rate } from "../format.js";
import { progress } from "../parts/actions.js";
import { alertCards, alertRows, byUrgency } from "../parts/alerts.js";
import { changed, dotted, heading, name, nothing, pager, pill, rows, section } from "../parts/layout.js";
import { picture } from "../parts/pictures.js";
import { sparkline } from "../parts/sparkline.js";
import { stateOf } from "../parts/warnings.js";
import { redraw } from "../router.js";
import { noSources } from "../states.js";

const TROUBLED = ["alerting", "silent", "unreadable"];
const ORDER = [...TROUBLED, "unwatched", "warming up", "normal"];
const MOST_SOURCES = 1000;
const MOST_CARDS = 6;
const FILTER_FROM = 8;

export async function* sourcesPage({ query, status }) {
  const offset = Number(query.get("offset"));
  const [{ items, next }, firing, past, known] = await Promise.all([
    get("/sources", { limit: MOST_SOURCES, offset }),
    get("/alerts", { state: "firing", limit: 50 }),
    get("/alerts", { state: "resolved", since: "1d", limit: 5 }),
    status,
  ]);
  if (!items.length) return yield noSources();
  const sources = items
    .map((source) => ({ ...source, state: stateOf(source, known) }))
    .sort(
      (a, b) =>
        ORDER.indexOf(a.state) - ORDER.indexOf(b.state) ||
        a.name.localeCompare(b.name, undefined, { numeric: true }),
    );
  const title = headline(sources, known);
  const tally = ORDER.map((state) => [sources.filter((source) => source.state === state).length, state]);
  // With many, cards would push the list off the screen, and its rows give the reasons too.
  const cards = byUrgency(firing.items).slice(0, firing.items.length > MOST_CARDS ? 3 : MOST_CARDS);
  const view = () => {
    const wanted = new URLSearchParams(location.search).get("q") ?? "";
    const words = plain(wanted).split(/[\s_./-]+/);
    const listed = sources.filter((source) => words.every((word) => plain(source.name).includes(word)));
    const body = [
      heading([
        h("h1", null, title),
        h("p.muted", null, dotted(...tally.map(([n, state]) => n && `${n} ${state}`))),
      ]),
      // Always there, so that an alert's coming and going does not take the focus from the filter.
      h(
        "section",
        { hidden: !cards.length },
        alertCards(cards),
        firing.items.length > cards.length && h("a", { href: "/alerts" }, `All ${known.firing} open alerts`),
      ),
      section(
        "Sources",
        (sources.length >= FILTER_FROM || wanted !== "") && filter(wanted, offset, view),
        listed.length ? rows([labels(), ...listed.map(row)]) : nothing("No source has that in its name."),
        pager(offset, MOST_SOURCES, Boolean(next)),
      ),
      past.items.length > 0 &&
        section("Ended in the last day", h("a", { href: "/alerts" }, "All alerts"), alertRows(past.items)),
      known.disk && h("p.muted", null, diskUse(known.disk)),
    ];
    return { title, body };
  };
  yield view();
}

/** Without case and accents. */
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function diskUse({ size, final_size: final, room }) {
  return dotted(
    `The database holds ${amount(size)}`,
    final !== null && `${amount(final)} in the long run`,
    room !== null && `room for ${amount(room)} more`,
  );
}

function headline(sources, status) {
  if (status.agent_stopped) return "No agent is running";
  if (status.disk?.room === 0) return "The disk is full";
  const troubled = sources.filter(({ state }) => TROUBLED.includes(state)).length;
  if (troubled) return `${count(troubled, "source")} ${troubled === 1 ? "needs" : "need"} a look`;
  if (status.rules_off) return "Every rule is off";
  return sources.some(({ state }) => state === "normal") ? "No open alerts" : "Learning what is normal";
}

function filter(value, offset, view) {
  const oninput = ({ target }) => redraw(changed({ q: target.value, offset }), view);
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
    source.reasons.length && h("span.odd", null, source.reasons.join(", ")),
    source.muted_until && "muted",
    source.rejected && `${source.rejected} unreadable in the last hour`,
    source.learning &&
      `${source.state === "warming up" ? "watched while it learns" : "learning"}: ${progress(source)}`,
    source.problem,
  );
  const surprise = source.rate === 0 ? null : source.surprise;
  return h(
    "a.row.source-row",
    { href: `/sources/${source.id}` },
    picture(source.picture),
    h("div", null, h("strong", null, name(source.name)), note.length > 0 && h("small", null, note)),
    pill(source.state),
    sparkline(source),
    h("strong.end", { class: surprise > source.band?.high && "odd" }, fixed(surprise)),
    h("span.end.muted", null, rate(source.rate)),
    h("span.end.muted", null, source.last_seen ? ago(source.last_seen) : "never"),
  );
}
