// Thumbnails, galleries of them, and a frame beside a normal one.

import { h } from "../dom.js";
import { ago, at, count, duration, fixed, now, seconds } from "../format.js";
import { list, name } from "./layout.js";

const TINY = 64;
const NOT_KEPT = "No picture was kept";

function absent(why) {
  const icon = h(
    "svg",
    { viewBox: "0 0 24 20", "aria-hidden": "true" },
    h("rect", { x: 1, y: 1, width: 22, height: 18, rx: 3 }),
    h("path", { d: "M1 15l6-5 5 4 4-3 7 5" }),
    h("circle", { cx: 16.5, cy: 6, r: 1.3 }),
  );
  return h("div.absent", null, icon, h("span", null, why));
}

// Smoothing a tiny frame would make it look blurred.
const onload = ({ target }) =>
  target.naturalWidth <= TINY && target.style.setProperty("image-rendering", "pixelated");
const onerror = ({ target }) => target.replaceWith(absent("The picture has expired"));

export function picture(frame, { kind = "picture", alt = "", missing = NOT_KEPT, stamp } = {}) {
  const image =
    frame && h("img", { loading: "lazy", src: `/api/frames/${frame}/${kind}`, alt, onload, onerror });
  return h("div.picture", null, image || absent(missing), stamp && h("span.stamp", null, stamp));
}

/** Frames from /api/top, or an alert's. */
export function gallery(frames, { by = "surprise", named = true, offset = 0 } = {}) {
  const tile = (frame, index) =>
    h(
      "a.card.tile",
      { href: `/frames/${frame.frame}` },
      picture(frame.picture, {
        stamp:
          frame.copies > 1
            ? `${frame.copies.toLocaleString("en")} copies`
            : frame.picture && frame.picture !== frame.frame && "A neighbouring frame",
      }),
      h("span.rank", { title: "Rank" }, offset + index + 1),
      h(
        "strong.score",
        { class: frame.odd && "odd", title: by === "s" ? "S" : "Surprise" },
        fixed(frame[by], by === "s" ? 2 : 1),
      ),
      h(
        "div.caption",
        null,
        h(
          "strong.sentence",
          { class: frame.odd === false && "muted" },
          frame.reason ?? `frame ${frame.frame}`,
        ),
        h(
          "small.muted",
          null,
          named ? name(frame.source) : frame.episode_frames && count(frame.episode_frames, "frame"),
        ),
        h("small.muted", null, (now() - seconds(frame.event_time) < 6 * 3600 ? at : ago)(frame.event_time)),
      ),
    );
  return list("gallery", frames.map(tile));
}

/** `frame` is from /api/frames. */
export function comparison(frame, label) {
  const { picture: shown, normal } = frame;
  if (!shown && !normal) {
    return h(
      "div.card.nothing",
      null,
      absent("No picture of this frame or its episode is kept. Pictures expire, and may be turned off."),
    );
  }
  const figure = (image, title, detail) =>
    h("figure", null, image, h("figcaption", null, h("strong", null, title), h("small.muted", null, detail)));
  const legend = h(
    "span.legend",
    null,
    "calm",
    h("img", { src: "/api/heat-legend", alt: "to" }),
    "surprised",
  );
  const aspect = frame.width ? Math.min(Math.max(frame.width / frame.height, 1), 2.4) : 4 / 3;
  return h(
    "div.comparison",
    { style: { "--aspect": aspect } },
    figure(picture(shown?.frame, { alt: label }), ...caption(frame, label)),
    figure(
      picture(shown?.frame, { kind: "heat", alt: "Heat map", missing: "No heat map was kept" }),
      "Where the model was surprised",
      legend,
    ),
    figure(
      picture(normal?.frame, { alt: "A normal frame", missing: "No normal picture is kept yet" }),
      "A normal frame",
      normal && at(normal.event_time),
    ),
  );
}

function caption({ frame, event_time, picture: shown }, label) {
  if (!shown || shown.frame === frame) return [label, at(event_time)];
  const apart = seconds(shown.event_time) - seconds(event_time);
  const when = Math.abs(apart) < 1 ? "a moment" : duration(Math.abs(apart));
  const other = h("a", { href: `/frames/${shown.frame}` }, `${when} ${apart < 0 ? "earlier" : "later"}`);
  return ["A neighbouring frame", ["This one has no picture. Shown is one of its episode, ", other, "."]];
}
