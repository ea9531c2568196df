// S split into the model's bits and the best compressor's.

import { h } from "../dom.js";
import { fixed } from "../format.js";
import { percent } from "./scales.js";

const VIEWS = {
  scene: ["Scene", "the whole frame, shrunk"],
  detail: ["Detail", "tiles at native resolution"],
};
const COMPRESSORS = { png: "PNG", jpeg2000: "JPEG 2000", jpegxl: "JPEG XL", webp: "WebP" };

export function split(views) {
  const values = Object.values(views).flatMap((view) => [
    view.nll,
    view.complexity,
    view.usual_nll,
    view.usual_complexity,
  ]);
  const share = (bits) => percent(bits / (1.08 * Math.max(...values)));

  function row(label, view, field, [from, to]) {
    const usual = view[`usual_${field}`];
    const bar = h("span.amount", {
      class: field === "s" && view.s > 0 && "odd",
      style: { left: share(from), width: share(to - from) },
    });
    const mark = field !== "s" && usual !== null && h("span.usual", { style: { left: share(usual) } });
    return [
      h("span", null, label),
      h("div.meter", null, bar, mark),
      h("strong.end", null, fixed(view[field], 2)),
      h("small.muted.end", null, `usually ${fixed(usual, 2)}`),
    ];
  }

  const blocks = Object.entries(views).map(([kind, view]) => {
    const best = Object.keys(view.lengths).find((each) => view.lengths[each] === view.complexity);
    const lengths = Object.entries(view.lengths).map(
      ([each, bits]) => `${COMPRESSORS[each]} ${fixed(bits, 2)}`,
    );
    return [
      h("h3", null, VIEWS[kind][0], h("small.muted", null, VIEWS[kind][1])),
      row("NLL", view, "nll", [0, view.nll]),
      row(h("span", { title: lengths.join("\n") }, `Length, ${COMPRESSORS[best]}`), view, "complexity", [
        0,
        view.complexity,
      ]),
      row(
        "S = NLL − length",
        view,
        "s",
        [view.nll, view.complexity].sort((a, b) => a - b),
      ),
    ];
  });
  const note =
    "In bits per dimension. NLL is what the source's own model needs to describe the pixels, and length is what the best general compressor needs. Above 0, the compressor wins.";
  return h("div.card.padded.split", null, blocks, h("p.muted", null, h("small", null, note)));
}
