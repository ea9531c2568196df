// One source: its timeline, its oddest frames, its alerts and its normals.

import { get, link } from "../api.js";
import { h } from "../dom.js";
import { ago, at, count, iso, rate, seconds } from "../format.js";
import { accept, mute, notices, retire, rollBack } from "../parts/actions.js";
import { alertCards, alertRows } from "../parts/alerts.js";
import {
  changed,
  choices,
  dotted,
  heading,
  name,
  nothing,
  pill,
  pin,
  rows,
  section,
} from "../parts/layout.js";
import { looksSection } from "../parts/looks.js";
import { gallery } from "../parts/pictures.js";
import { timelineChart } from "../parts/timeline.js";
import { stateOf } from "../parts/warnings.js";

const RANGES = ["15m", "1h", "24h", "7d", "30d"];
const LISTED = 6;

export async function* sourcePage({ id, query, status }) {
  const asked = { since: query.get("since"), until: query.get("until") };
  const [source, timeline] = await Promise.all([
    get(`/sources/${id}`),
    get(`/sources/${id}/timeline`, asked),
  ]);
  // /top leaves out the frame at `since` itself, which here is often the source's first.
  const window = { source: source.name, since: iso(seconds(timeline.since) - 0.001), until: asked.until };
  const rejected = timeline.points.reduce((sum, point) => sum + point.rejected, 0);
  const allRejects = query.has("rejects");
  const [oddest, firing, latest, normals, looks, rejects, known] = await Promise.all([
    get("/top", { ...window, k: LISTED }),
    get("/alerts", { source: source.name, state: "firing" }),
    get("/alerts", { source: source.name, state: "resolved", limit: LISTED }),
    get("/baselines", { source: source.name }),
    get(`/sources/${id}/looks`),
    rejected &&
      get(`/sources/${id}/rejects`, { ...asked, since: window.since, limit: allRejects ? 1000 : 3 }),
    status,
  ]);
  const ranges = [["Latest", null], ...RANGES.map((range) => [range, range])];
  const seen = source.last_seen && ["last frame ", ago(source.last_seen)];
  yield {
    title: source.name,
    body: [
      heading(
        [
          h("div.line", null, h("h1", null, name(source.name)), pill(stateOf(source, known))),
          h("p.muted", null, dotted(seen, source.rate > 0 && rate(source.rate))),
        ],
        source.state !== "retired" && [mute(source), accept(source), retire(source)],
      ),
      // Always there, so that the chart stays the same element as these come and go.
      h("div.stack", null, notices(source), firing.items.length > 0 && alertCards(firing.items)),
      section(
        ["Surprise ", h("small.muted", null, at(timeline.since), " to ", at(timeline.until))],
        [
          choices(
            "Window",
            ranges.map(([text, since]) => [
              text,
              { since, until: null, mark: null },
              since === asked.since && !asked.until,
            ]),
          ),
          pin(asked.since, asked.until),
        ],
        timelineChart(source.id, timeline, query.get("mark")),
      ),
      rejected > 0 && unreadable(rejected, rejects.items, allRejects),
      section(
        "Oddest in this window",
        h("a", { href: link("/top", window) }, "More"),
        oddest.items.length
          ? gallery(oddest.items, { named: false })
          : nothing("No scored frames in this window."),
      ),
      h(
        "div.columns",
        null,
        section(
          "Past alerts",
          latest.next && h("a", { href: link("/alerts", { source: source.name }) }, "More"),
          latest.items.length ? alertRows(latest.items) : nothing("None so far."),
        ),
        baselines(source, normals.items),
      ),
      looksSection(looks.items, query.has("looks")),
    ],
  };
}

function unreadable(total, listed, unfolded) {
  const row = ({ frame, event_time, error }) =>
    h("a.row.split-row", { href: `/frames/${frame}` }, name(error), h("span.muted", null, at(event_time)));
  const fold = [{ href: changed({ rejects: !unfolded && "all" }) }, unfolded ? "Show fewer" : "More"];
  return section(
    `${count(total, "unreadable frame")} in this window`,
    (unfolded || total > listed.length) && h("a", ...fold),
    listed.length > 0 && rows(listed.map(row)),
  );
}

function baselines(source, listed) {
  const row = ({ version, baseline, state, origin, created_at, summary }) =>
    h(
      "div.row.split-row",
      null,
      h(
        "div",
        null,
        h("strong", null, `Version ${version} `),
        h("code.muted", null, baseline.slice(0, 12)),
        h(
          "small",
          null,
          dotted(
            [origin === "refitted" ? "refitted automatically " : `${origin} `, ago(created_at)],
            `${summary.model} model`,
            count(summary.images, "frame"),
          ),
        ),
      ),
      pill(state),
    );
  return section(
    "Baselines",
    rollBack(source, listed),
    listed.length ? rows(listed.map(row)) : nothing("The first is still to be learnt."),
  );
}
