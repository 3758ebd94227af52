// A metric against its base and its budget, and the operators that account for a change.

import { extent, label, padded, scale, ticks } from "../base/charts.js";
import { detailsOf } from "../base/data.js";
import { h, svg } from "../base/dom.js";
import { figure, percentChange, plural, quantity } from "../base/format.js";
import { plot } from "../base/plot.js";
import { bar, table } from "../base/table.js";
import { badge, facts } from "../base/widgets.js";
import { trendPlot } from "./trend.js";

const OPERATOR_EVENTS = {
  appeared: "new",
  vanished: "gone",
  "left-accelerator": "left the accelerator",
};

export const metricState = (/** @type {Metric} */ { status, change }) =>
  status === "failed" ? "failed" : (change?.verdict ?? "measured");

export function metricBadge(/** @type {Metric} */ metric) {
  if (metric.status === "failed" || metric.change) return badge(metricState(metric), metric.said);
  if (metric.no_baseline) return badge("warning", "no baseline");
  return metric.message && badge("passed", "within budget");
}

const summaryName = (/** @type {Metric} */ { percentile, exact }) =>
  percentile == null ? (exact ? "Value" : "Median") : `P${percentile}`;

/** The lines that a plot of the metric draws. */
const budgetLines = (/** @type {Metric} */ { max, min, unit }) =>
  Object.entries({ max, min })
    .filter(([, value]) => Number.isFinite(value))
    .map(([name, value]) => ({ value, text: `${name} ${quantity(value, unit)}` }));

function sampleRows(/** @type {Metric} */ metric) {
  const { change } = metric;
  const paired = change?.against === "paired";
  const state = metricState(metric).replace("unchanged", "measured");
  const own = {
    name: paired ? "candidate" : "this run",
    state,
    samples: metric.samples,
    median: metric.value,
  };
  if (!change) return [own];
  return [
    {
      name: paired ? "base" : "baseline",
      state: "base",
      samples: change.base_samples,
      median: change.base_value,
    },
    own,
  ];
}

/** A dot for each process run, a box around the middle half, and a bar at the median. */
function samplesPlot(/** @type {Metric} */ metric) {
  const { change, unit } = metric;
  const rows = sampleRows(metric).map((row) => ({
    ...row,
    samples: row.samples.filter(Number.isFinite).sort((one, other) => one - other),
  }));
  const limits = budgetLines(metric);
  if (change?.max_regression != null) {
    const ratio = 1 + (metric.better === "higher" ? -1 : 1) * change.max_regression;
    const value = change.base_value * ratio;
    if (Number.isFinite(value)) limits.push({ value, text: `${percentChange(ratio)} allowed` });
  }
  const [left, top, bottom] = [76, 6 + 14 * Math.max(1, limits.length), 160];
  const rowHeight = (bottom - top) / rows.length;
  const values = rows.flatMap(({ samples, median }) => [...samples, median]);
  const range = padded(extent([...values, ...limits.map(({ value }) => value)]));
  const scatter = (index) => ((index * 0.618 + 0.5) % 1) * 30 - 15; // even, and the same each time

  function draw(width) {
    const x = scale(range, [left, width - 14]);
    const spots = [];
    const drawRow = ({ name, state, samples, median }, row) => {
      const y = top + (row + 0.5) * rowHeight;
      const own = samples.map((value, at) => ({
        x: x(value),
        y: y + scatter(at),
        text: `${name}: ${quantity(value, unit)}`,
      }));
      spots.push(own);
      const [low, high] = [0.25, 0.75].map((share) =>
        x(samples[Math.round(share * (samples.length - 1))]),
      );
      return [
        label(0, y - 2, name, "start", `toned ${state}`),
        label(0, y + 13, plural(samples.length, "run")),
        samples.length > 3 &&
          svg(`rect.box.${state}`, { x: low, y: y - 21, width: high - low, height: 42, rx: 4 }),
        own.map((spot) => svg(`circle.soft.${state}`, { cx: spot.x, cy: spot.y, r: 3.5 })),
        Number.isFinite(median) && svg(`path.stroke.${state}`, { d: `M${x(median)} ${y - 25}v50` }),
      ];
    };
    const content = [
      ticks(range, width > 420 ? 6 : 4).map((value) => [
        svg("path.rule", { d: `M${x(value)} ${top}V${bottom}` }),
        label(x(value), bottom + 16, figure(value, 6), "middle"),
      ]),
      rows.map(drawRow),
      limits.map(({ value, text }, at) => {
        const leftward = x(value) > width * 0.6;
        return [
          svg("path.limit", { d: `M${x(value)} ${2 + 14 * at}V${bottom}` }),
          label(
            x(value) + (leftward ? -6 : 6),
            12 + 14 * at,
            text,
            leftward ? "end" : "start",
            "halo strong",
          ),
        ];
      }),
    ];
    return { content, spots: spots.flat() };
  }
  const summary = summaryName(metric).toLowerCase();
  const title = `Each run, the middle half and the ${summary}${unit ? `, in ${unit}` : ""}`;
  return h(
    "figure",
    h("figcaption", title),
    plot({ kind: "samples", height: bottom + 22, title, draw }).element,
  );
}

function operatorShares(operators, key) {
  const largest = extent(operators.map(({ share }) => Math.abs(share)))[1];
  /** @type {Column<any>[]} */
  const columns = [
    { title: "Operator", kind: "name", cell: ({ name }) => name },
    { title: "Type", optional: true, cell: ({ type }) => type },
    {
      title: "Event",
      kind: "bare",
      optional: true,
      cell: ({ event }) => event && badge("warning", OPERATOR_EVENTS[event]),
    },
    { title: "Before", kind: "number", cell: ({ base_ms = 0 }) => quantity(base_ms, "ms") },
    { title: "Now", kind: "number", cell: ({ candidate_ms = 0 }) => quantity(candidate_ms, "ms") },
    { title: "Share", kind: "number", cell: ({ share }) => `${Math.round(share * 100)}%` },
    {
      title: "Of the change",
      kind: "wide",
      cell: ({ share }) => bar(share, largest, share > 0 ? "measured" : "base"),
    },
  ];
  const ordered = operators.toSorted((one, other) => other.share - one.share);
  return h(
    "figure",
    h("figcaption", "Operators, by their share of the change"),
    table(key, columns, ordered, { pageSize: 10 }),
  );
}

export function metricCard(/** @type {Case} */ item, /** @type {Metric} */ metric, position) {
  const { change, unit } = metric;
  const elsewhere =
    !change?.other_handset && change?.base_device && change.base_device !== item.device;
  const budget = budgetLines(metric);
  return h(
    "section.card",
    h(
      "div.row",
      h("h2", metric.name),
      metricBadge(metric),
      h("span.muted", `${metric.better ?? "lower"} is better`),
    ),
    metric.message && !detailsOf(item).reason?.includes(metric.message) && h("p", metric.message),
    metric.no_baseline && h("p.note.warning", h("strong", "No baseline: "), metric.no_baseline),
    facts({
      [summaryName(metric)]: quantity(metric.value, unit),
      Base: change && quantity(change.base_value, unit),
      Change: change && [percentChange(change.ratio), h("span.aside", ` ${metric.interval}`)],
      "Regression allowed":
        change?.max_regression != null && `${figure(change.max_regression * 100)}%`,
      Budget: budget.map(({ text }) => text).join(", "),
      "Baseline from": metric.baseline && [
        metric.baseline,
        elsewhere && h("span.aside", " another device than this run's"),
      ],
    }),
    h(
      "div.columns",
      (change || budget.length > 0 || metric.samples.length > 1) && samplesPlot(metric),
      metric.trend && trendPlot(metric, budget),
    ),
    change?.operators && operatorShares(change.operators, `operators${position}`),
  );
}
