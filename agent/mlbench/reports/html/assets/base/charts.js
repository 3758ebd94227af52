// What all plots share: scales, axes and marks.

import { h, svg } from "./dom.js";

export const chart = (kind, width, height, label, ...content) =>
  svg(
    `svg.chart.${kind}`,
    { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    content,
  );
export const label = (x, y, text, anchor = "start", kind = null) =>
  svg("text", { x, y, "text-anchor": anchor, class: kind }, text);
export const pathThrough = (points) =>
  points.map(({ x, y }, index) => `${index ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

/** By state, so that no state is told by its colour alone. `r` is half the width. */
export const SHAPES = {
  passed: (r) => `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`,
  failed: (r) =>
    `m0 ${-1.5 * r}l${1.5 * r} ${1.5 * r} ${-1.5 * r} ${1.5 * r} ${-1.5 * r} ${-1.5 * r}z`,
  downstream: (r) => `m0 ${-1.2 * r}l${1.2 * r} ${2.2 * r}h${-2.4 * r}z`,
  missing: (r) => `m${-r} ${-r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`,
  unjudged: (r) => `m${-r} ${-r}h${2 * r}v${2 * r}h${-2 * r}z`,
};

/** One path for any number of marks: ten thousand elements would be slow. */
export function marks(state, points, radius, shape = SHAPES[state] ?? SHAPES.passed) {
  const outline = shape(radius);
  const d = points.map(({ x, y }) => `M${x.toFixed(1)} ${y.toFixed(1)}${outline}`).join("");
  return svg(`path.marks.${state}`, { d });
}

export const dot = (state, points, radius) => marks(state, points, radius, SHAPES.passed);

/** Each entry is a small drawing, 22 by 14, and what it stands for. */
export const legend = (entries) =>
  h(
    "div.legend",
    entries.map(([drawing, text]) =>
      h("span", svg("svg.chart", { width: 22, height: 14, "aria-hidden": true }, drawing), text),
    ),
  );

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 0];
}

/** @param {number[]} range */
export function padded([low, high]) {
  const margin = (high - low) * 0.08 || Math.abs(high) * 0.05 || 1;
  return [low - margin, high + margin];
}

/** @type {(from: number[], to: number[]) => (value: number) => number} */
export const scale =
  ([low, high], [from, to]) =>
  (value) =>
    high === low ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from);

/** About `wanted` round values within the range. */
/** @param {number[]} range */
export function ticks([low, high], wanted) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= rough);
  if (!step) return [low];
  const first = Math.ceil(low / step);
  return Array.from({ length: wanted + 1 }, (_, index) => (first + index) * step).filter(
    (value) => value <= high,
  );
}

export const horizontalRule = (left, right, y, text) => [
  svg("path.rule", { d: `M${left} ${y}H${right}` }),
  label(left - 8, y + 4, text, "end"),
];
