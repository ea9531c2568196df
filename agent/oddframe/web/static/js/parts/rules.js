// The rules in force, each with its record.

import { h } from "../dom.js";
import { ago, count, duration } from "../format.js";
import { dotted, name, nothing, rows, section } from "./layout.js";

function lasting({ frames, of_last, duration: span }) {
  const run = frames === null ? "about 3 s and at least 4 frames" : count(frames, "frame");
  return `${of_last && frames ? `${frames} of the last ${of_last} frames` : run}${span ? ` and ${duration(span)}` : ""}`;
}

// On uploads, a rule whose `frames` is not set takes so many.
const ON_UPLOADS = { drift: 30, flat: 10, frozen: 25 };

function limit({ above, below, quantile }) {
  if (above !== null) return `above ${above}`;
  return below !== null ? `below ${below}` : `above its ${quantile} quantile`;
}

const SAYS = {
  bayes_factor: (rule) => `A compressor beats the model, for ${lasting(rule)}`,
  drift: (rule) => `The look changes for ${lasting(rule)}`,
  threshold: (rule) => `${rule.score} is ${limit(rule)} for ${lasting(rule)}`,
  frozen: (rule) => `The picture repeats for ${lasting(rule)}`,
  flat: (rule) => `The picture is blank for ${lasting(rule)}`,
  rejects: (rule) => `${lasting(rule)} cannot be read`,
  silent: ({ after }) => `No frame comes for ${after ? duration(after) : "far longer than usual"}`,
  top_k: ({ k, by, every, cron, timezone }) =>
    `Reports the ${k} oddest by ${by}, ${every ? `every ${duration(every)}` : `at ${cron} in ${timezone}`}`,
};
const SAID = "frames of_last duration score above below quantile after k by every cron timezone".split(" ");

/** Each changed setting that the sentence does not cover follows it, so that none goes unmentioned. */
function description({ kind, settings, changed }) {
  const uploads = settings.frames === null && ` (${ON_UPLOADS[kind]} frames on uploads)`;
  const setting = (key) => name(`${key}: ${[settings[key]].flat().join(", ") || "none"}`);
  return dotted(
    [SAYS[kind]?.(settings), uploads],
    ...changed.filter((key) => !SAID.includes(key)).map(setting),
  );
}

/** `backtest` is null until it has been asked for. */
export function rulesSection(rules, backtest, status) {
  const none = status.rules_off
    ? "Every rule is turned off."
    : "The rules appear once an agent has run here.";
  if (!rules.length) return section("Rules", null, nothing(none));
  const result = backtest?.result;
  const row = (rule) => {
    const { name: called, fired_last_week: fired } = rule;
    const replayed = result?.would_have_fired[called];
    return h(
      "div.row.rule-row",
      null,
      h("div", null, h("strong", null, name(called)), h("small", null, description(rule))),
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
  const { frames, sources, seconds, finished_at } = backtest.result;
  const replayed = `the latest ${count(frames, "frame")} of ${count(sources, "source")}`;
  return [
    `“Would have fired” replays ${replayed} through the rules as they are now: about ${duration(seconds)} of each.`,
    [" Last replayed ", ago(finished_at), "."],
  ];
}
