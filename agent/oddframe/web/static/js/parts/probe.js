// Reading, opening and zooming a timeline, by mouse, touch and keyboard.

import { link } from "../api.js";
import { h, patch } from "../dom.js";
import { clock, count, fixed, iso } from "../format.js";
import { navigate } from "../router.js";
import { percent } from "./scales.js";

// In pixels. A finger lands less exactly than a mouse.
const SLACK = { mouse: 8, other: 16 };

// Outside the chart, so that it outlasts a refresh. Places are shares of the plot's width.
let probe = {};

/** The handlers of a plot whose points each have an `x`, and the layer that they draw in. */
export function probing(sourceId, points, scale) {
  if (probe.address !== location.href) probe = {};

  const zoom = (since, until) =>
    navigate(link(`/sources/${sourceId}`, { since: iso(since), until: iso(until + 0.001) }));
  const nearest = (x) =>
    points.reduce((best, point, at) => (Math.abs(point.x - x) < Math.abs(points[best].x - x) ? at : best), 0);

  function marks() {
    const { x, pressedAt } = probe;
    if (x === undefined) return [];
    const point = points[nearest(x)];
    const cursor = h(
      "div.cursor",
      { class: point.x > 0.5 && "flipped", style: { left: percent(point.x) } },
      h("span", null, describe(point)),
    );
    if (pressedAt === undefined || !scale) return [cursor];
    const style = { left: percent(Math.min(x, pressedAt)), width: percent(Math.abs(x - pressedAt)) };
    return [cursor, h("div.brush", { style })];
  }

  function show({ currentTarget }, state = {}) {
    probe = { ...state, address: location.href };
    patch(currentTarget.firstChild, marks());
  }

  function open(event, x) {
    const point = points[nearest(x)];
    show(event);
    if (point.frame) navigate(`/frames/${point.frame}`);
    else zoom(point.since, point.until);
  }

  const handlers = {
    onpointerdown(event) {
      if (event.button || event.target.closest("a")) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      show(event, { x: share(event), pressedAt: share(event), readAt: probe.x });
    },
    onpointermove: (event) => show(event, { ...probe, x: share(event) }),
    onpointerup(event) {
      const [{ pressedAt, readAt }, x] = [probe, share(event)];
      if (pressedAt === undefined) return;
      const slack = (SLACK[event.pointerType] ?? SLACK.other) / event.currentTarget.clientWidth;
      if (scale && Math.abs(x - pressedAt) > slack) {
        show(event);
        zoom(scale.time(Math.min(x, pressedAt)), scale.time(Math.max(x, pressedAt)));
      } else if (Math.abs(x - readAt) <= slack) open(event, readAt);
      // A finger cannot hover, so its first tap only reads the point.
      else show(event, { x });
    },
    onpointerleave: (event) => void (event.pointerType === "touch" || show(event)),
    onpointercancel: (event) => show(event),
    onblur: (event) => show(event),
    onkeydown(event) {
      const [stride, from] = [
        event.shiftKey ? 10 : 1,
        probe.x === undefined ? points.length : nearest(probe.x),
      ];
      const to = { ArrowLeft: from - stride, ArrowRight: from + stride, Home: 0, End: points.length }[
        event.key
      ];
      if (event.key === "Enter" && probe.x !== undefined) open(event, probe.x);
      else if (event.key === "Escape") show(event);
      else if (to !== undefined) show(event, { x: points[Math.min(Math.max(to, 0), points.length - 1)].x });
      else return;
      event.preventDefault();
    },
  };
  return { handlers, layer: h("div.probe", { "aria-live": "polite" }, marks()) };
}

function share({ currentTarget, clientX }) {
  const { left, width } = currentTarget.getBoundingClientRect();
  return Math.min(Math.max((clientX - left) / width, 0), 1);
}

function describe({ since, mean, peak, frames, rejected }) {
  const scores = mean === null ? "Not scored" : `Mean ${fixed(mean)}, peak ${fixed(peak)}`;
  return `${clock(since)}\n${scores}\n${count(frames, "frame")}${rejected ? `, ${rejected} unreadable` : ""}`;
}
