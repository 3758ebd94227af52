// Metrics: the table of change, both samples, and the trend over earlier runs.

const quantity = (value, unit = "") => `${figure(value)} ${unit}`.trim();
const percentChange = (ratio) => `${ratio >= 1 ? "+" : ""}${((ratio - 1) * 100).toFixed(1)}%`;
const metricState = ({ status, change }) =>
  status === "failed" ? "failed" : (change?.verdict ?? "measured");

function metricBadge(metric) {
  const tooSlow = ["slower", "inconclusive"].includes(metric.change?.verdict);
  if (metric.status === "failed") return badge("failed", tooSlow ? metric.said : "failed");
  if (metric.change) return badge(metric.change.verdict, metric.said);
  return metric.no_baseline
    ? badge("warning", "no baseline")
    : metric.message && badge("passed", "within budget");
}

/** The estimate and its interval about "no change". All rows share `reach`, so they can be compared. */
function intervalPlot(metric, reach) {
  const { ratio, low, high, max_regression: bound } = metric.change;
  const place = scale([1 - reach, 1 + reach], [6, 154]);
  const x = (value) => Math.max(6, Math.min(154, place(Number(value)) || 6));
  const state = metricState(metric);
  return chart(
    "interval",
    160,
    20,
    metric.interval,
    svg("path.edge", { d: "M80 0V20", style: { strokeWidth: 1 } }),
    bound != null &&
      svg("path.limit.failed", {
        d: `M${x(metric.better === "higher" ? 1 - bound : 1 + bound)} 0V20`,
      }),
    low != null && high != null && svg(`path.stroke.${state}`, { d: `M${x(low)} 10H${x(high)}` }),
    dots(state, [[x(ratio), 10]], 8),
  );
}

function metricsTable(pairs) {
  const changes = pairs.map(([, metric]) => metric.change).filter(Boolean);
  const spans = changes
    .flatMap(({ ratio, low, high }) => [ratio, low ?? 1, high ?? 1])
    .map((value) => Math.abs(value - 1));
  const reach = Math.min(0.5, Math.max(0.1, extent(spans)[1]));
  const ofChange =
    (render) =>
    ([, metric]) =>
      metric.change && render(metric);
  return table(
    [
      { title: "Case", kind: "name", cell: ([item]) => caseLink(item) },
      { title: "Device", cell: ([item]) => item.device },
      { title: "Metric", cell: ([, metric]) => metric.name },
      { title: "Value", kind: "number", cell: ([, metric]) => quantity(metric.value, metric.unit) },
      ...(changes.length
        ? [
            {
              title: "Change",
              kind: "number",
              cell: ofChange(({ change }) => percentChange(change.ratio)),
            },
            { title: "Against the base", cell: ofChange((metric) => intervalPlot(metric, reach)) },
            {
              title: "Interval",
              kind: "muted small unbroken",
              cell: ofChange((metric) => metric.interval),
            },
          ]
        : []),
      { title: "Verdict", optional: true, cell: ([, metric]) => metricBadge(metric) },
    ],
    pairs,
    { pageSize: 25 },
  );
}

/** A dot for each process run, and a bar at the median. */
function samplesPlot(metric) {
  const { change } = metric;
  const rows = [
    change && [
      change.against === "paired" ? "base" : "baseline",
      "base",
      change.base_samples,
      change.base_value,
    ],
    [
      change?.against === "paired" ? "candidate" : "this run",
      change ? metricState(metric).replace("unchanged", "measured") : "measured",
      metric.samples,
      metric.value,
    ],
  ].filter(Boolean);
  const [width, left, rowHeight] = [halfWidth(), 76, change ? 66 : 132];
  const bottom = rows.length * rowHeight + 8;
  const range = padded(extent(rows.flatMap(([, , samples, median]) => [...samples, median])));
  const x = scale(range, [left, width - 12]);
  const scatter = (index) => ((index * 0.618 + 0.5) % 1) * 34 - 17; // even, and the same each time
  const plot = chart(
    "samples",
    width,
    bottom + 22,
    `Samples of ${metric.name}`,
    ticks(range, 6).map((value) => [
      svg("path.rule", { d: `M${x(value)} 8V${bottom}` }),
      label(x(value), bottom + 16, figure(value, 6), "middle"),
    ]),
    rows.map(([name, state, samples, median], row) => {
      const y = 8 + (row + 0.5) * rowHeight;
      return [
        label(0, y - 2, name, "start", `toned ${state}`),
        label(0, y + 13, plural(samples.length, "run")),
        samples
          .filter(Number.isFinite)
          .map((value, index) =>
            svg(
              `circle.soft.${state}`,
              { cx: x(value), cy: y + scatter(index), r: 3.5 },
              svg("title", quantity(value, metric.unit)),
            ),
          ),
        Number.isFinite(median) && svg(`path.stroke.${state}`, { d: `M${x(median)} ${y - 25}v50` }),
      ];
    }),
  );
  return h(
    "figure",
    h("figcaption", `Each run and the median${metric.unit ? `, in ${metric.unit}` : ""}`),
    plot,
  );
}

function trendPlot(metric) {
  const series = new Map(Object.entries(metric.trend));
  const own = [...(series.get(metric.trendDevice) ?? []), [run.started, "this run", metric.value]];
  series.delete(metric.trendDevice);
  const devices = [[metric.trendDevice, own], ...series].map(([name, points]) => [
    name,
    points.filter(([, , value]) => Number.isFinite(value)),
  ]);
  const all = devices.flatMap(([, points]) => points);
  if (!all.length) return null;
  const starts = [...new Set(all.map(([started]) => started))].sort();
  const [width, left, bottom] = [halfWidth(), 52, 140];
  const range = padded(extent(all.map(([, , value]) => value)));
  const x = scale([0, starts.length - 1], [left + 8, width - 8]);
  const y = scale(range, [bottom, 8]);
  const plot = chart(
    "trend",
    width,
    bottom + 22,
    `Trend of ${metric.name}`,
    ticks(range, 5).map((value) => horizontalRule(left, width, y(value), figure(value, 6))),
    label(left, bottom + 16, starts[0].slice(0, 10)),
    label(width, bottom + 16, starts.at(-1).slice(0, 10), "end"),
    devices.map(([name, points], index) => {
      const placed = points.map(([started, , value]) => [x(starts.indexOf(started)), y(value)]);
      return svg(
        `g.series-${index % 5}`,
        svg("path.stroke", { d: pathThrough(placed) }),
        points.map(([started, commit, value], at) =>
          svg(
            "circle.solid",
            { cx: placed[at][0], cy: placed[at][1], r: commit === "this run" ? 5 : 2.5 },
            svg("title", `${name}: ${quantity(value, metric.unit)}, ${started} ${commit}`),
          ),
        ),
      );
    }),
  );
  const key = legend(devices.map(([name], index) => [`series-${index % 5}`, name]));
  return h("figure", h("figcaption.row", `Trend over ${plural(starts.length, "run")}`, key), plot);
}

function metricCard(metric) {
  const { change } = metric;
  return h(
    "section.card",
    h(
      "div.row",
      h("h2", metric.name),
      metricBadge(metric),
      h("span.muted", `${metric.better ?? "lower"} is better`),
    ),
    metric.message && h("p", metric.message),
    metric.no_baseline && h("p.note.warning", h("strong", "No baseline: "), metric.no_baseline),
    facts({
      Median: quantity(metric.value, metric.unit),
      Base: change && quantity(change.base_value, metric.unit),
      Change: change && percentChange(change.ratio),
      Interval: metric.interval,
      "Regression allowed":
        change?.max_regression != null && `${figure(change.max_regression * 100)}%`,
    }),
    h(
      "div.columns",
      (change || metric.samples.length > 1) && samplesPlot(metric),
      metric.trend && trendPlot(metric),
    ),
  );
}
