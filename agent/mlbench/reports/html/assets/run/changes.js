// The table of all metrics: those that failed first, then those that changed.

import { chart, dot, extent, scale } from "../base/charts.js";
import { cases, detailsOf, deviceName, metricsOf, run } from "../base/data.js";
import { h, svg } from "../base/dom.js";
import { percentChange, plural, quantity } from "../base/format.js";
import { clamped } from "../base/plot.js";
import { table } from "../base/table.js";
import { card, caseLink, leftOut } from "../base/widgets.js";
import { metricBadge, metricState } from "../case/metrics.js";

const METRIC_ORDER = ["failed", "slower", "inconclusive", "faster", "unchanged", "measured"];

/** The estimate and its interval about "no change". All rows share `reach`, so they can be compared. */
function intervalPlot(/** @type {Metric} */ metric, reach) {
  const { ratio, low, high, max_regression: bound } = metric.change;
  const place = scale([1 - reach, 1 + reach], [6, 134]);
  const x = (value) => clamped(place(Number(value)) || 6, 6, 134);
  const state = metricState(metric);
  return chart(
    "interval",
    140,
    20,
    metric.interval,
    svg("path.edge.thin", { d: "M70 0V20" }),
    bound != null &&
      svg("path.limit", { d: `M${x(metric.better === "higher" ? 1 - bound : 1 + bound)} 0V20` }),
    low != null && high != null && svg(`path.stroke.${state}`, { d: `M${x(low)} 10H${x(high)}` }),
    dot(state, [{ x: x(ratio), y: 10 }], 4),
  );
}

function metricsTable(/** @type {{item: Case, metric: Metric}[]} */ pairs) {
  const spans = pairs
    .flatMap(({ metric: { change } }) =>
      change ? [change.ratio, change.low ?? 1, change.high ?? 1] : [],
    )
    .map((value) => Math.abs(value - 1));
  const reach = clamped(extent(spans)[1], 0.1, 0.5);
  return table(
    "metrics",
    [
      {
        title: "Case",
        kind: "name",
        cell: ({ item }) => caseLink(item),
        sort: ({ item }) => item.id,
      },
      {
        title: "Device",
        kind: "muted bare",
        cell: ({ item }) => deviceName(item),
        sort: ({ item }) => item.device,
      },
      {
        title: "Metric",
        kind: "bare",
        cell: ({ metric }) => metric.name,
        sort: ({ metric }) => metric.name,
      },
      {
        title: "Value",
        kind: "number",
        cell: ({ metric }) => quantity(metric.value, metric.unit),
        sort: ({ metric }) => Number(metric.value),
      },
      {
        title: "Change",
        kind: "number",
        optional: true,
        cell: ({ metric }) => metric.change && percentChange(metric.change.ratio),
        sort: ({ metric }) => Number(metric.change?.ratio ?? 1),
      },
      {
        title: "Interval",
        kind: "muted small bare",
        optional: true,
        cell: ({ metric }) => metric.change && [intervalPlot(metric, reach), metric.interval],
      },
      { title: "Verdict", kind: "bare", optional: true, cell: ({ metric }) => metricBadge(metric) },
    ],
    pairs,
    { pageSize: 15, kind: "metrics" },
  );
}

export function metricsCard() {
  const rank = ({ metric }) => METRIC_ORDER.indexOf(metricState(metric));
  const pairs = cases.flatMap((item) => metricsOf(item).map((metric) => ({ item, metric })));
  const absent = ([why, members]) =>
    h("p.note.warning", h("strong", `No baseline for ${plural(members.length, "case")}: `), why);
  return (
    pairs.length > 0 &&
    card(
      "Metrics",
      run.noBaseline.slice(0, 5).map(absent),
      pairs.some(({ metric }) => metric.change) &&
        h(
          "p.muted.small",
          "In an interval, the solid line is no change, and the dashed one the gate.",
        ),
      metricsTable(pairs.sort((one, other) => rank(one) - rank(other))),
      !cases.every(detailsOf) && leftOut("the metrics of some cases"),
    )
  );
}
