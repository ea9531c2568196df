// Marking a frame or an alert "fine" or "really odd", and getting an alert's images.

import { get, send } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { refresh } from "../router.js";
import { openDialog, toast } from "./dialog.js";
import { section } from "./layout.js";

const MARKED = {
  fine: "Marked fine: frames like this raise no alert.",
  odd: "Marked really odd.",
};

function marking(path, label, about) {
  const button = (text, to, done) => {
    const onclick = async () => {
      try {
        const { caveat } = await send("POST", `${path}/mark`, { label: to });
        if (caveat) openDialog("Marked fine, but it may alert again", h("p", null, caveat));
        else toast(done);
      } catch (error) {
        toast(`That did not work. ${sentence(error.message)}`);
      }
      refresh();
    };
    return h("button", { type: "button", onclick }, text);
  };
  const buttons = label
    ? button("Undo", null, "The mark is undone.")
    : [button("Fine", "fine", "Marked fine."), button("Really odd", "odd", "Marked really odd.")];
  return h("div.notice", null, h("p", null, MARKED[label] ?? about), h("div.line", null, buttons));
}

export const markFrame = (frame) =>
  marking(
    `/frames/${frame.frame}`,
    frame.label,
    "If this is fine, frames like it will raise no alert. You can undo that.",
  );

export async function handover(alert) {
  if (!alert.frames.length) return null;
  const path = `/alerts/${encodeURIComponent(alert.id)}`;
  const { items } = await get("/marks", { alert: alert.id, limit: 1 });
  const about = "If this is fine, the alert ends and frames like these raise no other. You can undo that.";
  const command = `oddframe alerts ${alert.id} --export alert-${alert.id.slice(0, 8)}`;
  return section(
    "Mark or export",
    h("a.button", { href: `/api${path}/labels.csv`, download: "labels.csv" }, "Download CSV"),
    alert.kind !== "rejects" && marking(path, items[0]?.label, about),
    h(
      "div.card.padded",
      null,
      h("p.muted", null, "For the originals, run this where the agent runs, with its --config or its --db and --kafka:"),
      h("p", null, h("code", null, command)),
    ),
  );
}
