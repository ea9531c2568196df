// The rules in force, each with its record.

import { h } from "../dom.js";
import { count, duration } from "../format.js";
import { dotted, name, nothing, rows, section } from "./layout.js";

const lasting = ({ frames, of_last, duration: span }) =>
  `${of_last ? `${frames} of the last ${of_last} frames` : count(frames, "frame")}${span ? ` and ${duration(span)}` : ""}`;

function limit({ above, below, quantile }) {
  if (above !== null) return `above ${above}`;
  return below !== null ? `below ${below}` : `above its ${quantile} quantile`;
}

const SAYS = {
  bayes_factor: (rule) => `A compressor beats the model, for ${lasting(rule)}`,
  drift: (rule) =>
    `The look changes for ${lasting(rule)}${rule.sensitivity === 1 ? "" : `, at sensitivity ${rule.sensitivity}`}`,
  threshold: (rule) => `${rule.score} is ${limit(rule)} for ${lasting(rule)}`,
  frozen: (rule) => `The picture repeats for ${lasting(rule)}`,
  flat: (rule) => `The picture is blank for ${lasting(rule)}`,
  rejects: (rule) => `${lasting(rule)} cannot be read`,
  silent: ({ after }) => `No frame comes for ${after ? duration(after) : "far longer than usual"}`,
  top_k: ({ k, by, every, cron }) =>
    `Reports the ${k} oddest by ${by}, ${every ? `every ${duration(every)}` : `at ${cron}`}`,
};

/** `backtest` is null until it has been asked for. */
export function rulesSection(rules, backtest) {
  if (!rules.length)
    return section("Rules", null, nothing("The rules appear once an agent has run on this database."));
  const result = backtest?.result;
  const row = ({ name: called, kind, settings, fired_last_week: fired }) => {
    const replayed = result?.would_have_fired[called];
    const scope = settings.sources.join(", ");
    return h(
      "div.row.rule-row",
      null,
      h(
        "div",
        null,
        h("strong", null, name(called)),
        h("small", null, dotted(SAYS[kind]?.(settings), scope !== "*" && name(scope))),
      ),
      h("span.end", { class: !fired && "muted" }, fired),
      h(
        "span.end",
        { class: !replayed && "muted", "data-backtest": replayed !== undefined },
        replayed ?? "…",
      ),
    );
  };
  const labels = h(
    "div.row.rule-row.labels",
    null,
    h("span", null, "Rule"),
    h("span.end", null, "Fired in 7 days"),
    h("span.end", null, "Would have fired"),
  );
  return section(
    "Rules",
    null,
    rows([labels, ...rules.map(row)]),
    h("small.muted", null, footnote(backtest)),
  );
}

function footnote(backtest) {
  if (backtest?.state === "failed") return "The replay failed; the server's log says why.";
  if (!backtest?.result) return "Replaying the latest frames through these rules…";
  const { frames, sources, seconds } = backtest.result;
  const replayed = `the latest ${count(frames, "frame")} of ${count(sources, "source")}`;
  return `“Would have fired” replays ${replayed} through the rules as they are now: about ${duration(seconds)} of each.`;
}
