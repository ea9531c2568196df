// One frame: what it looks like, why it is odd, and where it came from.

import { get, link } from "../api.js";
import { h } from "../dom.js";
import { at, fixed, iso, seconds } from "../format.js";
import { alertRows } from "../parts/alerts.js";
import { dotted, facts, heading, name, nothing, section, sourceLink } from "../parts/layout.js";
import { markFrame } from "../parts/marks.js";
import { comparison } from "../parts/pictures.js";
import { split } from "../parts/split.js";
import { margins } from "../parts/timeline.js";

const AROUND = 120;

export async function* framePage({ id }) {
  const frame = await get(`/frames/${id}`);
  const time = seconds(frame.event_time);
  const margin = margins(await get(`/sources/${frame.source_id}`), AROUND);
  const around = link(`/sources/${frame.source_id}`, {
    since: iso(Math.max(time - margin, 0)),
    until: iso(time + margin),
    mark: frame.event_time,
  });
  const scored = frame.status === "scored";
  const origin = section("Where it came from", null, h("div.card.padded", null, facts(provenance(frame))));
  yield {
    title: `${frame.source}: ${frame.reason}`,
    body: [
      heading(
        [
          h(
            "p.muted",
            null,
            dotted(sourceLink(frame.source_id, frame.source), `frame ${frame.frame}`, at(frame.event_time)),
          ),
          h("h1.sentence", null, frame.reason),
          h("p.lead", null, frame.evidence),
        ],
        [scored && gauge(frame), h("a.button", { href: around }, "See on the timeline")],
      ),
      scored && comparison(frame, "This frame"),
      frame.status === "warming" &&
        frame.odd &&
        nothing("Frames have no score or picture before the first baseline."),
      (scored || frame.odd) && markFrame(frame),
      frame.alerts.length > 0 && section("Alerts at the time", null, alertRows(frame.alerts)),
      scored ? h("div.columns", null, section("The score", null, split(frame.views)), origin) : origin,
    ],
  };
}

function gauge({ surprise, band }) {
  return h(
    "p.gauge",
    null,
    h("strong", { class: surprise > band.high && "odd" }, fixed(surprise)),
    h("small.muted", null, "surprise", h("br"), `normal is up to ${fixed(band.high)}`),
  );
}

function provenance(frame) {
  const code = (value) => value !== null && h("code", null, name(value));
  return [
    ["Topic", code(frame.kafka_topic)],
    ["Partition", code(frame.kafka_partition)],
    ["Offset", code(frame.kafka_offset)],
    ["File", code(frame.file)],
    ["Image of its message", frame.item > 0 && frame.item + 1],
    ["Message", code(frame.message_id)],
    ["Taken", frame.event_time],
    ["Arrived", frame.arrived_at],
    ["Size", frame.width && `${frame.width} × ${frame.height}`],
    ["Baseline", code(frame.baseline?.slice(0, 12) ?? null)],
    ...Object.entries(frame.meta ?? {}).map(([key, value]) => [
      name(key),
      code(typeof value === "string" ? value : JSON.stringify(value)),
    ]),
  ];
}
