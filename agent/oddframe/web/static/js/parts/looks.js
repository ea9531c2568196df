// The healthy looks that a camera remembers.

import { h } from "../dom.js";
import { at, count } from "../format.js";
import { removeLook } from "./actions.js";
import { changed, list, section } from "./layout.js";

const FOLDED = 8;

export function looksSection(looks, unfolded) {
  if (!looks.length) return null;
  const picture = ({ id }) =>
    h("div.picture", null, h("img", { loading: "lazy", src: `/api/looks/${id}/picture`, alt: "A look" }));
  const tile = (look) =>
    h(
      "button.look",
      { type: "button", onclick: () => removeLook(look, picture(look)) },
      picture(look),
      h("small.muted", null, at(look.seen_at, { precise: false })),
    );
  const fold = [{ href: changed({ looks: !unfolded && "all" }) }, unfolded ? "Show fewer" : "Show all"];
  return section(
    ["Remembered looks ", h("small.muted", null, count(looks.length, "look"), ", the newest first")],
    looks.length > FOLDED && h("a", ...fold),
    h("p.muted", null, "Its frames are compared with these. If one shows a fault, open it to remove it."),
    list("looks", (unfolded ? looks : looks.slice(0, FOLDED)).map(tile)),
  );
}
