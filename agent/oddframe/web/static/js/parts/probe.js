// Reading, opening and zooming a timeline, by pointer and by keyboard.

import { link } from "../api.js";
import { clock, count, fixed, iso } from "../format.js";
import { navigate } from "../router.js";
import { percent } from "./scales.js";

const LEAST_DRAG = 0.015;

/** The handlers of a plot whose points each have an `x`. */
export function probing(sourceId, points, scale) {
  let index = null;
  let pressedAt = null;

  const zoom = (since, until) =>
    navigate(link(`/sources/${sourceId}`, { since: iso(since), until: iso(until + 0.001) }));
  const nearest = (x) =>
    points.reduce((best, point, at) => (Math.abs(point.x - x) < Math.abs(points[best].x - x) ? at : best), 0);

  function show(plot, to) {
    const cursor = plot.querySelector(".cursor");
    index = to === null ? null : Math.min(Math.max(to, 0), points.length - 1);
    cursor.hidden = index === null;
    if (index === null) return;
    cursor.style.left = percent(points[index].x);
    cursor.classList.toggle("flipped", points[index].x > 0.5);
    cursor.firstChild.textContent = describe(points[index]);
  }

  function open(plot) {
    const point = points[index];
    leave(plot);
    if (point.frame) navigate(`/frames/${point.frame}`);
    else zoom(point.since, point.until);
  }

  function leave(plot) {
    pressedAt = null;
    plot.querySelector(".brush").hidden = true;
    show(plot, null);
  }

  return {
    onpointerdown(event) {
      if (event.button) return;
      if (event.pointerType === "mouse") pressedAt = share(event);
      event.currentTarget.setPointerCapture(event.pointerId);
      show(event.currentTarget, nearest(share(event)));
    },
    onpointermove(event) {
      const [plot, x] = [event.currentTarget, share(event)];
      show(plot, nearest(x));
      if (pressedAt === null || !scale) return;
      const brush = plot.querySelector(".brush");
      brush.hidden = false;
      brush.style.left = percent(Math.min(x, pressedAt));
      brush.style.width = percent(Math.abs(x - pressedAt));
    },
    onpointerup(event) {
      if (pressedAt === null) return;
      const [from, to] = [pressedAt, share(event)].sort((a, b) => a - b);
      if (to - from < LEAST_DRAG || !scale) return open(event.currentTarget);
      leave(event.currentTarget);
      zoom(scale.time(from), scale.time(to));
    },
    onpointerleave: (event) => leave(event.currentTarget),
    onblur: (event) => leave(event.currentTarget),
    onkeydown(event) {
      const [plot, stride, from] = [event.currentTarget, event.shiftKey ? 10 : 1, index ?? points.length];
      const to = {
        ArrowLeft: from - stride,
        ArrowRight: from + stride,
        Home: 0,
        End: points.length,
        Escape: null,
      }[event.key];
      if (event.key === "Enter" && index !== null) open(plot);
      else if (to !== undefined) show(plot, to);
      else return;
      event.preventDefault();
    },
  };
}

function share({ currentTarget, clientX }) {
  const { left, width } = currentTarget.getBoundingClientRect();
  return Math.min(Math.max((clientX - left) / width, 0), 1);
}

function describe({ since, mean, peak, frames, rejected }) {
  const scores = mean === null ? "Not scored" : `Mean ${fixed(mean)}, peak ${fixed(peak)}`;
  return `${clock(since)}\n${scores}\n${count(frames, "frame")}${rejected ? `, ${rejected} rejected` : ""}`;
}
