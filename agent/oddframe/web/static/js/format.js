// Numbers and times for people. Times are in the browser's zone.

import { h } from "./dom.js";

const UNITS = [
  [86_400, "d"],
  [3600, "h"],
  [60, "min"],
];

export const seconds = (time) => Date.parse(time) / 1000;
export const iso = (epoch) => new Date(epoch * 1000).toISOString();
export const now = () => Date.now() / 1000;
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const fixed = (value, digits = 1) => value?.toFixed(digits).replace("-", "−") ?? "–";
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export function duration(span) {
  const [size, unit] = UNITS.find(([each]) => span >= 1.5 * each || span === each) ?? [1, "s"];
  return `${Math.max(Math.round(span / size), 0)} ${unit}`;
}

export function amount(bytes) {
  const power = Math.min(Math.max(Math.floor(Math.log10(bytes) / 3), 1), 4);
  const size = bytes / 1000 ** power;
  return `${fixed(size, size && size < 10 ? 1 : 0)} ${"kMGT"[power - 1]}B`;
}

export function rate(perSecond) {
  if (perSecond === null) return "–";
  if (perSecond > 0 && perSecond < 1 / 90) return `${fixed(perSecond * 3600)} /h`;
  if (perSecond > 0 && perSecond < 0.95) return `${fixed(perSecond * 60, perSecond < 0.1 ? 1 : 0)} /min`;
  return `${fixed(perSecond, perSecond >= 100 || !perSecond ? 0 : 1)} /s`;
}

/** With as much of the date as it takes to tell it from today. */
export function clock(epoch, { precise = true } = {}) {
  const [date, today] = [new Date(epoch * 1000), new Date()];
  return date.toLocaleString(undefined, {
    ...(Math.abs(today - date) > 180 * 86_400_000 && { year: "numeric" }),
    ...(date.toDateString() !== today.toDateString() && { month: "short", day: "numeric" }),
    hour: "2-digit",
    minute: "2-digit",
    ...(precise && { second: "2-digit" }),
    hourCycle: "h23",
  });
}

export const at = (time, options) =>
  h("time", { datetime: time, title: time }, clock(seconds(time), options));

export function ago(time) {
  const span = now() - seconds(time);
  return h("time", { datetime: time, title: time }, span < 5 ? "just now" : `${duration(span)} ago`);
}
