// An alert as a card and as a row.

import { h } from "../dom.js";
import { ago, at, duration, now, seconds } from "../format.js";
import { dotted, list, name, pill, rows } from "./layout.js";
import { picture } from "./pictures.js";

const address = (alert) => `/alerts/${encodeURIComponent(alert.id)}`;
const thumbnail = (alert) =>
  picture(alert.picture, { missing: { silent: "No frames came", rejects: "Unreadable" }[alert.kind] });

export const title = (alert) => [name(alert.source ?? alert.rule), ": ", alert.reason];

export function standing(alert) {
  if (alert.kind === "top_k") return "report";
  if (alert.state !== "firing")
    return alert.ending && alert.ending !== "repaired" ? alert.ending : "resolved";
  return alert.acknowledged_at ? "acknowledged" : alert.muted || alert.held ? "muted" : "firing";
}

export function lasting(alert) {
  if (alert.kind === "top_k") return null;
  const span = duration((alert.resolved_at ? seconds(alert.resolved_at) : now()) - seconds(alert.started_at));
  return alert.resolved_at ? `lasted ${span}` : `for ${span}`;
}

/** Those that nobody has dealt with come first. */
export const byUrgency = (alerts) =>
  alerts.toSorted((a, b) => (standing(b) === "firing") - (standing(a) === "firing"));

export function alertCards(alerts) {
  const card = (alert) =>
    h(
      "a.card.alert-card",
      { href: address(alert), "data-tone": standing(alert) === "firing" && "bad" },
      thumbnail(alert),
      h(
        "div",
        null,
        h("h3", null, title(alert)),
        h("p", null, alert.evidence),
        h(
          "div.line",
          null,
          pill(standing(alert)),
          h(
            "small.muted",
            null,
            dotted(lasting(alert), ["since ", at(alert.started_at)], alert.held && "not sent: muted"),
          ),
        ),
      ),
    );
  return list("alert-cards", alerts.map(card));
}

export function alertRows(alerts) {
  const row = (alert) =>
    h(
      "a.row.alert-row",
      { href: address(alert) },
      thumbnail(alert),
      h("div", null, h("strong", null, title(alert)), h("small.clip", null, alert.evidence)),
      h(
        "div.end",
        null,
        h("div", null, ago(alert.started_at)),
        alert.resolved_at && h("small", null, lasting(alert)),
        standing(alert) !== "resolved" && pill(standing(alert)),
      ),
    );
  return rows(alerts.map(row));
}
