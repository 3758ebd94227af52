// A metric over earlier runs, in the order of their commits: a line for each model of device.

import {
  extent,
  horizontalRule,
  label,
  legend,
  padded,
  pathThrough,
  scale,
  ticks,
} from "../base/charts.js";
import { run } from "../base/data.js";
import { h, svg } from "../base/dom.js";
import { dotted, figure, percentChange, plural, quantity } from "../base/format.js";
import { plot } from "../base/plot.js";

const SERIES_STYLES = 5;

export function trendPlot(/** @type {Metric} */ metric, budget) {
  const { runs, own } = run.trend;
  const series = metric.trend.map(([name, points], index) => ({
    name,
    style: `series-${index % SERIES_STYLES}`,
    points: points.filter(([, value]) => Number.isFinite(value)),
  }));
  const all = series.flatMap(({ points }) => points);
  if (!all.length) return null;
  const used = [...new Set(all.map(([number]) => number))].sort((one, other) => one - other);
  const range = padded(
    extent([...all.map(([, value]) => value), ...budget.map(({ value }) => value)]),
  );
  const [left, top, bottom] = [52, 20, 160];
  const y = scale(range, [bottom, top]);
  const runName = (number) => runs[number][1] || runs[number][0].slice(0, 10);
  const steps = (metric.steps ?? [])
    .map(([commit, ratio]) => ({
      at: used.findIndex((number) => runs[number][1] === commit),
      commit,
      ratio,
    }))
    .filter(({ at }) => at >= 0);

  function describe(name, number, value) {
    const [started, commit] = runs[number];
    const step = steps.find(({ at }) => used[at] === number);
    return dotted(
      `${name}: ${quantity(value, metric.unit)}`,
      number === own && "this run",
      commit,
      started.slice(0, 16).replace("T", " "),
      step && `a step of ${percentChange(step.ratio)}`,
    );
  }
  function draw(width) {
    const x = scale([0, used.length - 1], [left + 8, width - 10]);
    const placed = series.map(({ name, points }) =>
      points.map(([number, value]) => ({
        number,
        x: x(used.indexOf(number)),
        y: y(value),
        text: describe(name, number, value),
      })),
    );
    const content = [
      ticks(range, 5).map((value) => horizontalRule(left, width, y(value), figure(value, 6))),
      label(left, bottom + 16, runName(used[0])),
      label(width, bottom + 16, runName(used.at(-1)), "end"),
      budget.map(({ value, text }) => [
        svg("path.limit", { d: `M${left} ${y(value)}H${width}` }),
        label(left + 6, y(value) - 5, text, "start", "halo strong"),
      ]),
      steps.map(({ at, commit, ratio }) => {
        const across = x(Math.max(0, at - 0.5));
        const text = percentChange(ratio) + (steps.length > 1 ? "" : ` at ${commit}`);
        const leftward = across > width * 0.6;
        return svg(
          "g.step.warning",
          svg("path.stroke.thin", { d: `M${across} 2V${bottom}` }),
          label(across + (leftward ? -5 : 5), 12, text, leftward ? "end" : "start", "toned halo"),
        );
      }),
      series.map(({ style }, index) =>
        svg(
          `g.${style}`,
          svg("path.stroke", { d: pathThrough(placed[index]) }),
          placed[index].map((spot) =>
            svg("circle.solid", { cx: spot.x, cy: spot.y, r: spot.number === own ? 5 : 2.5 }),
          ),
        ),
      ),
    ];
    return { content, spots: placed.flat() };
  }
  const key = legend(
    series.map(({ name, style }) => [
      svg(`g.${style}`, svg("path.stroke", { d: "M1 7H19" })),
      name,
    ]),
  );
  const title = `${plural(used.length, "run")} in commit order`;
  const drawn = plot({ kind: "trend", height: bottom + 22, title, draw });
  // A case that broke adds no value to the history.
  const ours = used.includes(own) ? "the large dot is this run" : "this run is not among them";
  return h("figure", h("figcaption.row", `${title}; ${ours}`, key), drawn.element);
}
