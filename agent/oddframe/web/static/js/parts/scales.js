// From values to places on a chart, as shares of its size.

import { clock } from "../format.js";

const LEVELS = [0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000];
const STEPS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600];
const DAY = 86_400;

export const percent = (share) => `${(100 * share).toFixed(2)}%`;
const clamp = (share) => Math.min(Math.max(share, 0), 1);

/** Logarithmic, so that the normal band stays readable under a fault that is 100 times as high. */
export function surpriseScale(values, band) {
  const top = 1.1 * Math.max(2.5 * (band?.high ?? 2), ...values);
  const y = (value) => Math.log1p(Math.max(value, 0)) / Math.log1p(top);
  return { y, levels: LEVELS.filter((level) => level <= top) };
}

export function timeScale(since, until, most) {
  const span = until - since;
  const step = STEPS.find((each) => span / each <= most) ?? DAY * Math.ceil(span / DAY / most);
  const zone = new Date(since * 1000).getTimezoneOffset() * 60;
  const x = (time) => (span > 0 ? clamp((time - since) / span) : 0.5);
  const ticks = [];
  for (let time = Math.ceil((since - zone) / step) * step + zone; time <= until; time += step) {
    if (x(time) > 0.03 && x(time) < 0.97) ticks.push([x(time), tickLabel(time, step)]);
  }
  return {
    x,
    time: (share) => since + clamp(share) * span,
    ticks: ticks.length ? ticks : [[0.5, clock(since)]],
  };
}

function tickLabel(time, step) {
  const date = new Date(time * 1000);
  const midnight = date.getHours() + date.getMinutes() + date.getSeconds() === 0;
  if (step >= DAY || midnight) return date.toLocaleDateString(undefined, { month: "short", day: "numeric" });
  return date.toLocaleTimeString(undefined, { timeStyle: step < 60 ? "medium" : "short", hourCycle: "h23" });
}
