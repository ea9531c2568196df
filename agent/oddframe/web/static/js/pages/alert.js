// One alert: where a notification's link leads.

import { get } from "../api.js";
import { h } from "../dom.js";
import { at, fixed, iso, now, seconds } from "../format.js";
import { accept, acknowledge, mute, notices, retire, rollBack } from "../parts/actions.js";
import { lasting, standing, title } from "../parts/alerts.js";
import { changes } from "../parts/changes.js";
import { dotted, heading, list, name, pill, rows, section } from "../parts/layout.js";
import { handover } from "../parts/marks.js";
import { comparison, gallery } from "../parts/pictures.js";
import { margins, timelineChart } from "../parts/timeline.js";

const LEAST_MARGIN = 45;
// No baseline would make these go away.
const NOT_ABOUT_LOOKS = ["silent", "rejects", "top_k", "disk"];

export async function* alertPage({ id }) {
  const alert = await get(`/alerts/${id}`);
  const report = alert.kind === "top_k";
  const shown = alert.picture ?? alert.frames[0]?.frame;
  const about = alert.source_id && !report ? `/sources/${alert.source_id}` : null;
  const source = about && (await get(about));
  const looks = !NOT_ABOUT_LOOKS.includes(alert.kind);
  const [timeline, frame, normals, changed, images] = await Promise.all([
    source && around(alert, source),
    shown && !report ? get(`/frames/${shown}`).catch(unlessExpired) : null,
    source && get("/baselines", { source: source.name }),
    source && looks && changes(alert),
    handover(alert),
  ]);
  // One upload says little of a drift among many, whereas a camera's frame or a part shows its fault.
  const crowd = alert.kind === "drift" && changed?.kind === "uploads";
  const story = dotted(
    lasting(alert),
    [report ? "at " : alert.resolved_at ? "from " : "since ", at(alert.started_at)],
    ["rule ", name([alert.rule, ...alert.also].join(", "))],
    alert.acknowledged_at && ["acknowledged at ", at(alert.acknowledged_at)],
    alert.held && "not sent: its source was muted",
  );
  yield {
    title: `${alert.source ?? alert.rule}: ${alert.reason}`,
    body: [
      heading(
        [
          h("h1", null, title(alert)),
          h("p.lead", null, alert.evidence),
          h("div.line", null, pill(standing(alert)), h("span.muted", null, story)),
        ],
        source && [
          acknowledge(alert),
          mute(source),
          !alert.resolved_at && looks && accept(source),
          rollBack(source, normals.items),
          retire(source),
          changed?.save,
        ],
      ),
      h("div.stack", null, source && notices(source)),
      !crowd && frame?.status === "scored" && comparison(frame, "During the alert"),
      changed?.sections,
      !report && images,
      source &&
        section("Surprise", h("a", { href: about }, "Open the source"), timelineChart(source.id, timeline)),
      alert.frames.length > 0 &&
        (report ? digest(alert.frames) : section("Its worst frames", null, worst(alert.frames))),
      report && images,
    ],
  };
}

/** A report's frames, each with what it takes to find it in the pipeline. */
function digest(frames) {
  const about = ({ frame, source, reason, message_id, meta }, index) =>
    h(
      "a.row.split-row",
      { href: `/frames/${frame}` },
      h(
        "div",
        null,
        h("strong", null, `${index + 1}. `, name(source), reason && `: ${reason}`),
        h("small", null, dotted(...Object.entries(meta ?? {}).map(field))),
      ),
      h("small.end", null, message_id && name(message_id)),
    );
  const field = ([key, value]) => name(`${key} = ${typeof value === "string" ? value : JSON.stringify(value)}`);
  const known = frames.some((each) => each.message_id || Object.keys(each.meta ?? {}).length);
  return [gallery(frames), known && section("Their messages", null, rows(frames.map(about)))];
}

/** As links and not as tiles: they look alike, and few of them have a picture of their own. */
function worst(frames) {
  const chip = ({ frame, event_time, surprise }) =>
    h(
      "a.button",
      { href: `/frames/${frame}` },
      at(event_time),
      surprise !== null && h("span.muted", null, `surprise ${fixed(surprise)}`),
    );
  return list("line", frames.map(chip));
}

/** The timeline from a little before the alert to a little after. Only a silence is worth empty space. */
async function around(alert, source) {
  const silent = alert.kind === "silent";
  const start = seconds(alert.started_at);
  const last = silent ? now() : Math.max(seconds(source.last_seen ?? alert.started_at), start);
  const end = alert.resolved_at ? seconds(alert.resolved_at) : last;
  const margin = Math.max((end - start) / 2, margins(source, LEAST_MARGIN));
  const window = {
    since: iso(Math.max(start - margin, 0)),
    until: iso(Math.min(end + margin, Math.max(now(), end))),
  };
  const timeline = await get(`/sources/${source.id}/timeline`, window);
  const { points } = timeline;
  return silent || !points.length
    ? timeline
    : { ...timeline, since: points[0].since, until: points.at(-1).until };
}

function unlessExpired(error) {
  if (error.status !== 404) throw error;
  return null;
}
