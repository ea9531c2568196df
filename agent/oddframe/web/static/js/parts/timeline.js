// A source's surprise over time, with its normal band and its alerts.

import { link } from "../api.js";
import { h } from "../dom.js";
import { clock, count, iso, now, seconds } from "../format.js";
import { nothing } from "./layout.js";
import { probing } from "./probe.js";
import { percent, surpriseScale, timeScale } from "./scales.js";

/** `timeline` is from the API, and `marked` is the time of a frame to point out. */
export function timelineChart(sourceId, timeline, marked) {
  if (!timeline.points.length) return nothing("No frames in this window.");
  const { band, alerts } = timeline;
  const { points, scale } = placed(timeline);
  const { y, levels } = surpriseScale(
    points.map((point) => point.peak),
    band,
  );
  const curve = (field) => trace(points, (point) => (point[field] === null ? null : 1 - y(point[field])));
  const rejected = (point) => point.rejected > 0;
  const unscored = (point) => point.mean === null && !rejected(point);
  const { handlers, layer } = probing(sourceId, points, scale);
  const plot = h(
    "div.plot",
    {
      tabindex: 0,
      role: "application",
      "aria-label": "Surprise over time. Arrow keys move along it.",
      ...handlers,
    },
    layer,
    levels.map((level) => h("div.level", { style: { bottom: percent(y(level)) } }, h("span", null, level))),
    band && h("div.band", { style: { bottom: percent(y(band.low)), top: percent(1 - y(band.high)) } }),
    scale ? alerts.map((alert) => during(alert, scale)) : null,
    h(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
      h("path.unscored", { d: trace(points, (point) => (unscored(point) ? 0.985 : null)) }),
      h("path.peak", { d: curve("peak") }),
      h("path.mean", { d: curve("mean") }),
    ),
    (scale?.ticks ?? [[0.5, "Frames in order: their times are too close to tell apart"]]).map(([x, text]) =>
      h("span.tick", { style: { left: percent(x) } }, text),
    ),
    points.filter(rejected).map((point) => rejectMark(sourceId, point)),
    marked && frameMark(seconds(marked), points, scale),
  );
  const entry = (kind, text) => h("li", null, h(`i.${kind}`), text);
  const key = h(
    "ul.line.key",
    null,
    entry("mean", "Mean"),
    entry("peak", "Peak"),
    band && entry("band", "Normal"),
    scale && alerts.length ? entry("during", "Alert") : null,
    points.some(rejected) && entry("rejected", "Unreadable"),
    points.some(unscored) && entry("unscored", "Not scored"),
    scale &&
      h(
        "li.hint",
        null,
        `${matchMedia("(hover: none)").matches ? "Tap twice" : "Click"} to open a point, drag to zoom`,
      ),
  );
  return h("div.card.chart", null, plot, key);
}

/** The seconds to show on each side of an event: at least `least`, and a dozen frames of a slow camera. */
export const margins = ({ rate }, least) => Math.max(rate ? 12 / rate : 0, least);

/** Gives each point its `x`. Files that were copied in at once have no useful times, and get no time scale. */
function placed(timeline) {
  const points = timeline.points.map((point) => ({
    ...point,
    since: seconds(point.since),
    until: seconds(point.until),
  }));
  const crowded = new Set(points.map((point) => point.since)).size < points.length / 2;
  const scale = crowded
    ? null
    : timeScale(seconds(timeline.since), seconds(timeline.until), innerWidth < 620 ? 4 : 9);
  points.forEach((point, index) => {
    point.x = scale ? scale.x((point.since + point.until) / 2) : (index + 0.5) / points.length;
  });
  return { points, scale };
}

/** A path that breaks where a point has no height, or where frames stopped coming. */
function trace(points, height) {
  const gaps = points
    .slice(1)
    .map((point, index) => point.x - points[index].x)
    .sort((a, b) => a - b);
  const longest = Math.max(5 * (gaps[gaps.length >> 1] ?? 0), 0.01);
  let last = -Infinity;
  return points
    .map((point) => {
      const [level, joined] = [height(point), point.x - last <= longest];
      last = level === null ? -Infinity : point.x;
      if (level === null) return "";
      const place = `${point.x.toFixed(4)} ${level.toFixed(4)}`;
      // A stub, or a point with no neighbour would not be drawn.
      return joined ? `L${place}` : `M${place}h.001`;
    })
    .join("");
}

function rejectMark(sourceId, { x, since, until, rejected, rejected_frame: frame }) {
  const href = frame
    ? `/frames/${frame}`
    : link(`/sources/${sourceId}`, { since: iso(since), until: iso(until) });
  const title = `${count(rejected, "unreadable frame")} at ${clock(since)}`;
  return h("a.rejected", { href, title, tabindex: -1, style: { left: percent(x) } });
}

function frameMark(time, points, scale) {
  const x = scale ? scale.x(time) : points.find(({ until }) => until >= time)?.x;
  return x > 0 && h("div.marked", { style: { left: percent(x) } }, h("span", null, "This frame"));
}

function during(alert, scale) {
  const [start, end] = [seconds(alert.started_at), alert.resolved_at ? seconds(alert.resolved_at) : now()];
  if (start > scale.time(1) || end < scale.time(0)) return null;
  const width = scale.x(end) - scale.x(start);
  const style = { left: percent(scale.x(start)), width: percent(width) };
  return h("div.during", { style }, width > 0.04 && h("span.clip", null, alert.reason));
}
