// What can be done about an alert or a source.

import { send } from "../api.js";
import { h } from "../dom.js";
import { at, sentence } from "../format.js";
import { refresh } from "../router.js";
import { openDialog, toast } from "./dialog.js";
import { name } from "./layout.js";

const MUTES = { "30 minutes": 1800, "2 hours": 7200, "12 hours": 43_200, "3 days": 259_200 };

const button = (kind, text, onclick) => h(kind, { type: "button", onclick }, text);
const explanation = (text) => h("p.muted", null, text);

function act(path, body, done, method = "POST") {
  return async () => {
    try {
      await send(method, path, body);
      toast(done);
    } catch (error) {
      toast(`That did not work. ${sentence(error.message)}`);
    }
    refresh();
  };
}

export const signOut = act("/session", null, "Signed out.", "DELETE");

export function acknowledge(alert) {
  if (alert.state !== "firing" || alert.acknowledged_at) return null;
  const path = `/alerts/${encodeURIComponent(alert.id)}/acknowledge`;
  return button("button.primary", "Acknowledge", act(path, null, "Acknowledged."));
}

export function mute(source) {
  const ask = () =>
    openDialog(
      ["Mute ", name(source.name)],
      explanation(
        "Its new alerts are recorded but not sent. One that is still firing at the end is sent then.",
      ),
      Object.entries(MUTES).map(([text, seconds]) =>
        button(
          "button.option",
          `For ${text}`,
          act(`/sources/${source.id}/mute`, { seconds }, `Muted for ${text}.`),
        ),
      ),
    );
  return button("button", "Mute…", ask);
}

export function accept(source) {
  // A camera is watched before its first baseline, so it can have an alert to accept.
  const ready = source.baselines.length ? !source.learning : source.state === "alerting";
  if (!ready || ["silent", "unreadable"].includes(source.state)) return null;
  const path = `/sources/${source.id}/accept`;
  const option = (text, detail, besides) =>
    button(
      "button.option",
      [text, h("small", null, detail)],
      act(path, { besides, version: source.version }, "The agent will learn from the next frames."),
    );
  const ask = () =>
    openDialog(
      ["Accept ", name(source.name), " as normal"],
      explanation(
        "The agent learns from the frames that come next, so do this only while they look right. You can roll it back.",
      ),
      option(
        "Instead of the present normal",
        "The change is for good: a camera was moved or replaced.",
        false,
      ),
      option("As well as the present normal", "It comes and goes: night, or a second product.", true),
    );
  return button("button", "Accept as normal…", ask);
}

export function retire(source) {
  if (source.state === "retired") return null;
  const ask = () =>
    openDialog(
      ["Retire ", name(source.name)],
      explanation(
        "For a camera that is gone. Its alerts end and it leaves the list. Its scores stay, and a new frame brings it back.",
      ),
      button("button.primary", "Retire", act(`/sources/${source.id}/retire`, null, "Retired.")),
    );
  return button("button", "Retire…", ask);
}

/** `baselines` are the source's own. */
export function rollBack(source, baselines) {
  if (source.learning || !baselines.some(({ state }) => state === "earlier")) return null;
  const withdraw = act(`/sources/${source.id}/roll-back`, { version: source.version }, "Rolled back.");
  const ask = () =>
    openDialog(
      ["Roll back ", name(source.name)],
      explanation(`Version ${source.version} is withdrawn, and the normals before it apply again.`),
      button("button.primary", "Roll back", withdraw),
    );
  return button("button", "Roll back…", ask);
}

export function removeLook(look, picture) {
  openDialog(
    ["The look of ", at(look.seen_at)],
    picture,
    explanation("Once it is removed, frames like it may count as faulty. A healthy look is learnt again."),
    button("button.primary", "Remove", act(`/looks/${look.id}/remove`, null, "Removed.")),
  );
}

export function progress({ phase, collected, needed }) {
  if (phase === "fitting") return "fitting the model";
  if (phase === "failed") return "waiting to try again";
  return `${collected}${needed ? ` of ${needed}` : ""} frames`;
}

/** What is being done to a source, each with the way to stop it. */
export function notices(source) {
  const notice = (text, action) => h("div.notice", null, h("p", null, text), action);
  const stop = (text, path, body, done) =>
    button("button", text, act(`/sources/${source.id}/${path}`, body, done));
  const first = !source.baselines.length;
  if (source.state === "retired") return notice("No frames are expected of it. A new one brings it back.");
  return [
    source.muted_until &&
      notice(
        ["Muted until ", at(source.muted_until, { precise: false }), "."],
        stop("Unmute", "mute", { seconds: 0 }, "Unmuted."),
      ),
    source.learning &&
      notice(
        [
          `Learning ${first ? "what is" : "a new"} normal: ${progress(source)}.`,
          first
            ? " A camera is watched from its first dozen frames; scores and pictures come later."
            : " Until then, surprise is measured against the old one.",
        ],
        !first && stop("Call off", "call-off", { attempt: source.attempt }, "Called off."),
      ),
    source.problem && notice(`The last attempt at a baseline failed: ${source.problem}`),
  ];
}
