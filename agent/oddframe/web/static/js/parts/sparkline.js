import { h } from "../dom.js";
import { surpriseScale } from "./scales.js";

export function sparkline({ trend: whole, band, rate }) {
  const trend = whole.slice(whole.findIndex((value) => value !== null));
  const { y } = surpriseScale(trend, band);
  const steps = Math.max(trend.length, 30);
  const bars = (odd) =>
    trend
      .map((value, index) => {
        if (value === null || value > (band?.high ?? Infinity) !== odd) return "";
        return `M${steps - trend.length + index} 1v${-Math.max(y(value), 0.06).toFixed(3)}h.7V1z`;
      })
      .join("");
  return h(
    "svg.spark",
    {
      class: rate === 0 && "stopped",
      viewBox: `0 0 ${steps} 1`,
      preserveAspectRatio: "none",
      "aria-hidden": "true",
    },
    h("rect.floor", { y: 0.96, width: steps, height: 0.04 }),
    h("path", { d: bars(false) }),
    h("path.odd", { d: bars(true) }),
  );
}
